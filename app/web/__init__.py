"""What all pages and API routes share: rendering, headers and live updates."""
