# A node drain stops system jobs as soon as nothing else runs on the node, which would stop `berth host` before its
# machines had moved. A drain waits for a batch job until its deadline, so this one only waits.

job "berth-drain-guard" {
  namespace = "berth"
  type      = "sysbatch"

  # Nomad never runs a batch job twice on a node, so one that is back from a drain needs a new launch.
  periodic {
    crons = ["@hourly"]
  }

  constraint {
    attribute = meta.berth_role
    value     = "host"
  }

  group "guard" {
    restart {
      mode     = "delay"
      attempts = 10
      interval = "1m"
      delay    = "2s"
    }

    disconnect {
      lost_after = "720h"
      replace    = false
      reconcile  = "keep_original"
    }

    task "guard" {
      driver = "raw_exec"

      config {
        # Ends at once where an earlier launch is still waiting.
        command = "flock"
        args    = ["--nonblock", "--conflict-exit-code", "0", meta.berth_home, "sleep", "infinity"]
      }

      logs {
        disabled = true
      }

      resources {
        cpu    = 1
        memory = 32
      }
    }
  }
}
