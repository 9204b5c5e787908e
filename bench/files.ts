// File-heavy work, beside Docker. The two are sampled in turn.
import { strictEqual } from "node:assert";
import type { TestServer } from "../test/harness/server.ts";
import type { Docker } from "./docker.ts";
import { type Measure, timed } from "./samples.ts";

const ROUNDS = 7;
const MAKE_ARCHIVE = `set -e; mkdir /root/tree; cd /root/tree
for n in $(seq 300); do mkdir $n; head -c 200K /dev/urandom | split -b 4K - $n/; done
git init -q; git add .; git -c user.name=bench -c user.email=bench@example.test -c gc.auto=0 commit -qm files
git repack -qad; tar -cf /root/tree.tar .; cd /; rm -r /root/tree; sync; echo ok`;
const WORK = "mkdir /root/out && cd /root/out && tar -xf ../tree.tar && git status --porcelain && echo ok";
const CLEAR = "rm -r /root/out && sync && echo ok";

export async function* files({ berth }: TestServer, docker: Docker): AsyncGenerator<Measure> {
  const [machine, container] = [await berth.machines.create(), await docker.start()];
  await machine.exec("systemctl is-system-running --wait");
  const sides = [
    async (script: string) => strictEqual((await machine.exec(["bash", "-c", script])).stdout, "ok\n"),
    async (script: string) => strictEqual(await docker.exec(container, ["bash", "-c", script]), "ok\n"),
  ].map((run) => ({ run, samples: [] as number[] }));
  for (const { run } of sides) await run(MAKE_ARCHIVE);
  for (let round = 0; round < ROUNDS; round++) {
    for (const { run, samples } of sides) {
      samples.push(await timed(() => run(WORK)));
      await run(CLEAR);
      // Neither side is measured while the machine's files are being surveyed.
      await machine.timeline.page({ limit: 1 });
    }
  }
  const [own = [], peer = []] = sides.map(({ samples }) => samples);
  yield {
    name: "Unpack 15,000 files, then `git status`",
    unit: "ms",
    berth: own,
    peer: { name: "Docker", samples: peer },
  };
  await Promise.all([machine.delete(), docker.remove(container)]);
}
