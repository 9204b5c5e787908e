# A node that runs Berth. Add one of these, and a `name` that is the same as the name in a host's certificate:
#
#   client { meta { berth_role = "server" } }
#   client { meta { berth_role = "host", berth_home = "/var/lib/berth" } }
#
# and where Nomad's servers are:
#
#   client { server_join { retry_join = ["nomad-1.example.internal", "nomad-2.example.internal"] } }

client {
  enabled = true

  # The time that a stopping task may be given.
  max_kill_timeout = "2m"

  # By default a task is killed when its template has not reached Nomad's servers for some minutes.
  template {
    nomad_retry {
      attempts = 0
    }
  }
}

# Berth makes namespaces, mounts and cgroups of its own, so it runs as root with no isolation.
plugin "raw_exec" {
  config {
    enabled = true
  }
}
