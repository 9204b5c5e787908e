# `berth host`, on every node whose berth_role is "host". The node's home has been set up, and holds its fleet.pem.
# Machines and the gateway move to cgroups of their own, so they run on when this task is stopped, killed or updated.

variable "release" {
  description = "A built clone of Berth, at this path on every node. A new path starts a rolling update."
  type        = string
}

variable "revision" {
  description = "Any text. A change starts a rolling update, in which each task reads the job's Nomad variable again."
  type        = string
  default     = ""
}

variable "port" {
  type    = number
  default = 7424
}

variable "cpu" {
  description = "MHz, for the process alone. Nomad neither counts nor limits machines."
  type        = number
  default     = 1000
}

variable "memory" {
  description = "MB, for the process and the programs that it runs to pack and unpack disks."
  type        = number
  default     = 2048
}

job "berth-host" {
  namespace = "berth"
  type      = "system"
  priority  = 90

  meta {
    revision = var.revision
  }

  constraint {
    attribute = meta.berth_role
    value     = "host"
  }

  update {
    max_parallel     = 1
    min_healthy_time = "10s"
    healthy_deadline = "5m"
  }

  group "host" {
    network {
      port "host" {
        static = var.port
      }
    }

    # A host cannot be replaced by another, so Nomad never gives up on one.
    restart {
      mode     = "delay"
      attempts = 30
      interval = "1m"
      delay    = "2s"
    }

    # A host that was cut off keeps its process. Berth's leases decide what becomes of its machines.
    disconnect {
      lost_after = "720h"
      replace    = false
      reconcile  = "keep_original"
    }

    task "host" {
      driver       = "raw_exec"
      kill_timeout = "30s"

      config {
        command = "${var.release}/.runtime/bin/node"
        args    = ["${var.release}/dist/cli.js", "host", "--listen", "${NOMAD_ADDR_host}"]
      }

      env {
        BERTH_HOME = meta.berth_home
      }

      # Each item of the Nomad variable is a variable here. Rendered once, as a change would restart every host together.
      template {
        destination = "secrets/variables"
        perms       = "0600"
        env         = true
        once        = true
        data        = <<-EOT
          {{- with nomadVar "nomad/jobs/berth-host" }}{{ range .Tuples }}
          {{ .K }}={{ .V | trimSpace | toJSON }}
          {{- end }}{{ end }}
        EOT
      }

      # On the task and not the group, so that it is listed only while the process runs. API servers watch this name.
      service {
        provider = "nomad"
        name     = "berth-host"
        port     = "host"

        check {
          type     = "tcp"
          interval = "5s"
          timeout  = "4s"

          check_restart {
            limit = 6
            grace = "5m"
          }
        }
      }

      resources {
        cpu    = var.cpu
        memory = var.memory
      }
    }
  }
}
