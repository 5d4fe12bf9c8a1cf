// An OpenID provider on loopback, whose own sign-in form accepts any name.

import Provider from "oidc-provider";

const [port, callback] = process.argv.slice(2);
const client = { client_id: "batchdeck", client_secret: "shared", redirect_uris: [callback] };

new Provider(`http://127.0.0.1:${port}`, { clients: [client] }).listen(port, "127.0.0.1", () =>
  console.log("ready"),
);
