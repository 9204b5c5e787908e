# yaml-language-server: $schema=../../schemas/berth.schema.json
#
# A Node service beside Redis, with packages from apt and npm.
#
#   berth env build examples/counter
#   berth create counter-1 --env counter
#   berth url counter-1 3000
name: counter
memory: 1G
allow: ["@npm"]
packages: [redis-server]

# The list of dependencies goes in by itself, so that an edit of the program does not install them again.
files:
  - { source: package.json, path: counter/ }
setup:
  # Debian's package has systemd start Redis at each boot.
  - systemctl is-enabled redis-server
  - { run: npm install --ignore-scripts --no-audit, cwd: counter }
  - files:
      - { source: ., path: counter, exclude: [node_modules, berth.yaml] }

services:
  web: { run: node server.js, cwd: /root/counter, port: 3000, readyPath: /healthz }
