"""Telling people of what has happened: in the page, by mail and by chat."""
