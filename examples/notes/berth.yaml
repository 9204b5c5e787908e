# yaml-language-server: $schema=../../schemas/berth.schema.json
#
# A Python service with a seeded database. It needs nothing beyond the base image, so its network stays closed.
#
#   berth env build examples/notes
#   berth create notes-1 --env notes
#   berth url notes-1 8000
name: notes
memory: 512M
sleepAfter: 10m
env:
  NOTES_DATABASE: /srv/notes/notes.db

files:
  - { source: schema.sql, path: /srv/notes/ }
setup:
  - sqlite3 "$NOTES_DATABASE" < /srv/notes/schema.sql
  # Last, so that an edit of the program does not seed the database again.
  - files:
      - { source: server.py, path: /srv/notes/ }

services:
  web: { run: python3 server.py, cwd: /srv/notes, port: 8000, readyPath: / }
