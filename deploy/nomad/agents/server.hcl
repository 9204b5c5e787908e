# Three of these keep Nomad's own state. They need not run Berth. Add where the others are, and one key for all three
# from `nomad operator gossip keyring generate`:
#
#   server {
#     encrypt = "..."
#     server_join { retry_join = ["nomad-1.example.internal", "nomad-2.example.internal"] }
#   }

server {
  enabled          = true
  bootstrap_expect = 3
}
