// The only tests that leave this host: through the ordinary package clients, to the mirrors that the host uses.
import { expect } from "vitest";
import { sh, test } from "../harness/index.ts";

// `pin` keeps the client on the host's mirror once the preset is gone, so that no other name is ever asked for.
const CLIENTS = [
  {
    preset: "@apt",
    install: "apt-get update --error-on=any && apt-get install -y --no-install-recommends hello",
    use: "hello",
    says: "Hello, world!",
    pin: "if grep -q ^deb /etc/berth/sources.list; then cp /etc/berth/sources.list /etc/apt/sources.list; fi",
  },
  {
    preset: "@npm",
    install: 'npm install --no-audit --no-fund --cache "$(mktemp -d)" ms@2.1.3',
    use: `node -p 'require("ms")(60000)'`,
    says: "1m",
    pin: "cp /etc/berth/npmrc .npmrc; rm -r node_modules package-lock.json",
  },
  {
    preset: "@pip",
    install: "pip install --no-cache-dir --force-reinstall --retries 0 iniconfig==2.0.0",
    use: "python3 -c 'import iniconfig; print(iniconfig.__name__)'",
    says: "iniconfig",
    pin: "install -D /etc/xdg/pip/pip.conf .config/pip/pip.conf",
  },
];

test.for(CLIENTS)("$preset: a package installs with it, and is refused without it", async (client, { berth }) => {
  const { preset, install, use, says, pin } = client;
  const machine = await berth.machines.create({ name: "dev", allow: [preset] });
  await sh(machine, install);
  expect(await sh(machine, use)).toBe(says);
  expect((await machine.network.show()).denials).toEqual([]);
  expect(await sh(machine, "curl -s -o /dev/null -w '%{http_code}' http://made-up.test/")).toBe("403");

  await sh(machine, pin);
  await machine.network.remove(preset);
  const refused = await machine.exec(install);
  expect(refused.exitCode).not.toBe(0);
  expect(refused.stdout + refused.stderr).toContain("berth net allow dev ");
});
