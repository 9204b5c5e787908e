import { expect } from "vitest";
import { PATIENCE, sh } from "../harness/index.ts";
import { curl, SECRET } from "../network/outside.ts";
import { get, openSocket, serveApp } from "../previews/visitor.ts";
import { sshUser } from "../ssh/client.ts";
import type { Tier } from "./fixtures.ts";

export function network({ test, host, lastAuthorization }: Tier): void {
  test("the gateway denies by default, allows by rule, and puts in a secret", async ({ server, dev }) => {
    const call = `-H "Authorization: $TOKEN" https://${host("api")}/echo`;
    expect(await curl(dev, `http://${host("api")}/`)).toMatch(/no rule allows it[^]* 403$/);
    const { placeholder } = await server.berth.secrets.set("token", { value: SECRET, hosts: [host("api")] });
    await dev.secrets.grant("token", { variable: "TOKEN" });
    expect(await curl(dev, call)).toBe(`<${placeholder}> 200`);
    expect(lastAuthorization()).toBe(SECRET);
    expect(await curl(dev, `http://${host("other")}/`)).toMatch(/ 403$/);
  });

  test("a write goes through the ledger of effects", async ({ dev }) => {
    await dev.network.allow(host("mirror"), { writes: "once" });
    expect(await curl(dev, `-i -d order http://${host("mirror")}/`)).toMatch(/berth-effect: sent/i);
  });

  test("berth inside reaches the machine's own task", async ({ dev }) => {
    await sh(dev, `berth checkpoint save '"from inside"'`);
    expect(await sh(dev, "curl -sS http://berth.internal/v1/tasks/self/checkpoint")).toContain(dev.taskId);
    expect((await dev.task.checkpoints.get())?.data).toBe("from inside");
  });

  test("a service is seen on its port, and a preview reaches it", async ({ dev }) => {
    await serveApp(dev);
    await expect.poll(async () => (await dev.ports()).map(({ port }) => port), PATIENCE).toContain(3000);
    const link = await dev.url(3000, { expires: "1h" });
    expect((await get(link)).status).toBe(200);
    expect(await (await openSocket(link)).echo("hello")).toBe("hello");
    await dev.services.remove("web");
  });

  test("ssh runs commands and copies files, and a terminal whose client goes is hung up", async ({ server, dev }) => {
    const me = await sshUser(server, dev);
    expect(await me.run("printf in | ssh m 'cat; exit 7'")).toMatchObject({ code: 7, stdout: "in" });
    await me.sh("echo by-scp > note; scp -q note m:");
    expect(await sh(dev, "cat note")).toBe("by-scp");
    await me.sh("ssh -tt m 'echo up; exec sleep 606' > said & until grep -q up said; do sleep 0.1; done; kill $!");
    await expect.poll(async () => (await dev.exec("pgrep -x sleep")).stdout, PATIENCE).toBe("");
  });
}
