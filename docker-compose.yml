# The portal behind Caddy, which gets its certificates by itself. Put DOMAIN=portal.example.org and
# any BATCHDECK_* settings in .env, then: docker compose up --wait
services:
  batchdeck:
    build: .
    restart: unless-stopped
    init: true
    env_file: .env
    environment:
      BATCHDECK_URL: https://${DOMAIN:?Put DOMAIN=portal.example.org in .env}
      BATCHDECK_PROXIES: 172.30.71.2
    volumes:
      - data:/data
    networks:
      - inner
    cap_drop:
      - ALL

  caddy:
    image: caddy:2
    restart: unless-stopped
    environment:
      DOMAIN: ${DOMAIN}
      NOTEBOOKS: ${BATCHDECK_NOTEBOOK_URL:-}
      PORTAL: batchdeck:8000
    ports:
      - "80:80"
      - "443:443"
    volumes:
      - ./deploy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks:
      inner:
        ipv4_address: 172.30.71.2

networks:
  inner:
    ipam:
      config:
        - subnet: 172.30.71.0/24
          ip_range: 172.30.71.128/25

volumes:
  data:
  certificates:
