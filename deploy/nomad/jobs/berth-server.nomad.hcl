# API servers, on nodes whose berth_role is "server". They keep nothing: each one's home is the task's secrets
# directory, in memory, filled from the Nomad variable nomad/jobs/berth-server. docs/fleet.md lists its items.

variable "release" {
  description = "A built clone of Berth, at this path on every node. A new path starts a rolling update."
  type        = string
}

variable "revision" {
  description = "Any text. A change starts a rolling update, in which each task reads the job's Nomad variable again."
  type        = string
  default     = ""
}

variable "count" {
  type    = number
  default = 2
}

variable "cpu" {
  description = "MHz"
  type        = number
  default     = 1000
}

variable "memory" {
  description = "MB"
  type        = number
  default     = 2048
}

job "berth-server" {
  namespace = "berth"
  priority  = 80

  meta {
    revision = var.revision
  }

  constraint {
    attribute = meta.berth_role
    value     = "server"
  }

  spread {
    attribute = node.unique.id
  }

  # Not reverted by itself: the newer server may have migrated the database, which the older one then refuses.
  update {
    max_parallel     = 1
    min_healthy_time = "10s"
    healthy_deadline = "5m"
  }

  group "server" {
    count = var.count

    network {
      port "api" {}
      port "ssh" {}
    }

    # A server exits when it loses PostgreSQL, and must be back soon after it, as hosts' leases run down meanwhile.
    restart {
      mode     = "delay"
      attempts = 30
      interval = "1m"
      delay    = "2s"
    }

    task "server" {
      driver = "raw_exec"
      # The load balancer hears that it is going before it goes.
      shutdown_delay = "5s"
      kill_timeout   = "30s"

      config {
        command = "${var.release}/.runtime/bin/node"
        args    = ["${var.release}/dist/server.js", "--listen", "${NOMAD_ADDR_api}", "--ssh-listen", "${NOMAD_ADDR_ssh}"]
      }

      # It asks Nomad through its own node's agent, as this task, so there is no token or certificate to hand out.
      identity {
        env = true
      }

      env {
        BERTH_HOME = "${NOMAD_SECRETS_DIR}"
        NOMAD_ADDR = "unix://${NOMAD_SECRETS_DIR}/api.sock"
      }

      # Items in capitals are variables. Rendered once, as a change would otherwise restart every server together.
      template {
        destination = "secrets/variables"
        perms       = "0600"
        env         = true
        once        = true
        data        = <<-EOT
          {{- with nomadVar "nomad/jobs/berth-server" }}{{ range .Tuples }}{{ if .K | regexMatch "^[A-Z][A-Z0-9_]*$" }}
          {{ .K }}={{ .V | trimSpace | toJSON }}
          {{- end }}{{ end }}{{ end }}
        EOT
      }

      dynamic "template" {
        for_each = ["config.yaml", "fleet.pem", "vault.key", "admin.key"]

        content {
          destination = "secrets/${template.value}"
          perms       = "0600"
          once        = true
          data        = "{{ with nomadVar \"nomad/jobs/berth-server\" }}{{ index . \"${replace(template.value, ".", "_")}\" }}{{ end }}"
        }
      }

      service {
        provider = "nomad"
        name     = "berth-api"
        port     = "api"

        check {
          type     = "http"
          path     = "/healthz"
          interval = "5s"
          timeout  = "4s"

          check_restart {
            limit = 6
            grace = "5m"
          }
        }
      }

      service {
        provider = "nomad"
        name     = "berth-ssh"
        port     = "ssh"
      }

      resources {
        cpu     = var.cpu
        memory  = var.memory
        secrets = 64
      }
    }
  }
}
