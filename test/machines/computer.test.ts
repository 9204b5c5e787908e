import { describe, expect } from "vitest";
import { PATIENCE, sh, test } from "../harness/index.ts";

/** No registry can be reached, so the container image is made from the machine's own busybox. */
const IMPORT_BUSYBOX = `mkdir -p /tmp/box/bin && cp /usr/bin/busybox /tmp/box/bin && ln -s busybox /tmp/box/bin/sh
tar -C /tmp/box -c . | docker import - box >/dev/null`;

test("a package, a unit, a container and /tmp are all there after archive and resume", async ({ machine }) => {
  await sh(
    machine,
    `mkdir -p pkg/DEBIAN pkg/usr/bin
    printf 'Package: greeter\\nVersion: 1\\nArchitecture: all\\nMaintainer: test <test@example.test>\\nDescription: greets\\n' > pkg/DEBIAN/control
    printf '#!/bin/sh\\necho greetings\\n' > pkg/usr/bin/greeter && chmod +x pkg/usr/bin/greeter
    dpkg-deb --build pkg greeter.deb && apt-get install -y ./greeter.deb
    printf '[Service]\\nExecStart=/bin/sleep infinity\\n[Install]\\nWantedBy=multi-user.target\\n' > /etc/systemd/system/ticker.service
    systemctl enable --now ticker
    ${IMPORT_BUSYBOX}
    mkdir app && printf 'FROM box\\nRUN echo built > /note\\nCMD ["busybox", "cat", "/note"]\\n' > app/Dockerfile
    docker build -t app app
    docker run --name first app
    echo kept > /tmp/scratch`,
  );
  const identity = await sh(machine, "hostname; cat /etc/machine-id");
  const { id } = machine;

  expect(await machine.archive()).toMatchObject({ state: "archived" });
  expect(await machine.resume()).toMatchObject({ id, state: "running" });

  expect(await sh(machine, "systemctl is-active ticker")).toBe("active");
  expect(await sh(machine, "greeter; cat /tmp/scratch; docker logs first; docker run --rm app")).toBe(
    "greetings\nkept\nbuilt\nbuilt",
  );
  expect(await sh(machine, "hostname; cat /etc/machine-id")).toBe(identity);
});

describe("a new machine's very first command", () => {
  test("can be systemctl", async ({ machine }) => {
    expect(await machine.exec(["systemctl", "is-system-running"])).toMatchObject({ exitCode: 0, stdout: "running\n" });
    expect(await sh(machine, "systemctl service-watchdogs")).toBe("no");
  });

  test("can run a container, with a published port", async ({ machine }) => {
    const script = `${IMPORT_BUSYBOX}
    docker run -d -p 8080:80 box sh -c 'echo served > /index.html; busybox httpd -f' >/dev/null
    curl -sS --retry 20 --retry-all-errors --retry-delay 1 localhost:8080 2>/dev/null`;
    expect(await sh(machine, script)).toBe("served");
  });
});

test("the base image has the promised tools, and nothing that names a host", async ({ machine }) => {
  await sh(
    machine,
    `grep -q trixie /etc/os-release
    for tool in gh npm git rg tmux gcc make nano vim htop curl rsync; do command -v $tool; done
    docker compose version && docker buildx version
    node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)'
    test "$(locale charmap)" = UTF-8
    python3 -m venv /tmp/venv
    pip install --no-index /usr/share/python-wheels/setuptools-*.whl --force-reinstall --ignore-installed
    ! ls /etc/ssh/ssh_host_* 2>/dev/null`,
  );
  expect(await sh(machine, "id -un; pwd; sudo id -u", { user: "user" })).toBe("user\n/home/user\n0");
});

test("a machine that is rebooted from inside comes back, and its commands say why they ended", async ({ machine }) => {
  const waiting = await machine.commands.start("echo on disk > note; sleep 600");
  await sh(
    machine,
    "systemctl is-system-running --wait; systemd-run --on-active=100ms --timer-property=AccuracySec=1ms reboot",
  );
  await waiting.wait();
  expect(waiting.exitCode).not.toBe(0);
  const readsNote = () => machine.exec("cat note; pgrep -c sleep").then((result) => result.stdout);
  await expect.poll(readsNote, PATIENCE).toBe("on disk\n0\n");
  expect(await machine.refresh()).toMatchObject({ state: "running" });
});

test("an ordinary user can ping, write to /dev/stderr under sudo, and run units of its own", async ({ machine }) => {
  expect(
    await machine.exec("sudo -u user sh -c 'ping -c1 127.0.0.1 >/dev/null && echo ok >/dev/stderr'"),
  ).toMatchObject({ stderr: "ok\n" });
  await sh(machine, "loginctl enable-linger user; systemctl start user@1000");
  expect(await sh(machine, "systemctl --user is-active default.target", { user: "user" })).toBe("active");
});
