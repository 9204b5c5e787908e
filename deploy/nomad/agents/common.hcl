# Every Nomad agent: copy this to /etc/nomad.d, with server.hcl or client.hcl beside it.

data_dir             = "/opt/nomad/data"
disable_update_check = true

# Whoever can submit a job is root on every host, so both of these stay on.
acl {
  enabled = true
}

tls {
  http                   = true
  rpc                    = true
  verify_server_hostname = true
  verify_https_client    = true
  ca_file                = "/etc/nomad.d/tls/nomad-agent-ca.pem"
  cert_file              = "/etc/nomad.d/tls/agent.pem"
  key_file               = "/etc/nomad.d/tls/agent-key.pem"
}

# Berth uses Nomad's own service discovery.
consul {
  auto_advertise   = false
  client_auto_join = false
  server_auto_join = false
}

client {
  options = {
    # Nomad would otherwise probe the clouds' metadata addresses, and look for Consul and Vault.
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}

# Even off that list, the Docker driver opens Docker's socket when the agent starts, to tidy up containers.
plugin "docker" {
  config {
    endpoint = "unix:///nonexistent"
  }
}
