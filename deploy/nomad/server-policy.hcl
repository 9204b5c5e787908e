# What an API server may ask Nomad: where the hosts are, and how their nodes stand. It can change nothing.

namespace "berth" {
  capabilities = ["read-job"]
}

node {
  policy = "read"
}
