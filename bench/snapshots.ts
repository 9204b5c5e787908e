// Snapshots and forks, beside `docker commit`, with more and more changes on the disk.
import { strictEqual } from "node:assert";
import type { TestServer } from "../test/harness/server.ts";
import type { Docker } from "./docker.ts";
import { type Measure, sample, timed } from "./samples.ts";
import { firstOutput, firstOutputInDocker, timedOnce } from "./starts.ts";

export async function* snapshots({ berth }: TestServer, docker: Docker): AsyncGenerator<Measure> {
  for (const megabytes of [0, 100, 1000]) {
    const changes = megabytes === 0 ? "no changes" : `${megabytes === 1000 ? "1 GB" : `${megabytes} MB`} of changes`;
    const write = ["sh", "-c", `head -c ${megabytes}MB /dev/urandom | split -b 1MB -a 4 - /root/part- && sync`];
    const [machine, container] = [await berth.machines.create(), await docker.start()];
    await machine.exec("systemctl is-system-running --wait");
    strictEqual((await machine.exec(write)).exitCode, 0);
    strictEqual(await docker.exec(container, write), "");
    // So that no snapshot is of a disk that has not changed since the last.
    const touch = ["sh", "-c", "date +%N > /root/latest"];

    yield {
      name: `Snapshot, with ${changes} on disk`,
      unit: "ms",
      berth: await sample(15, () => machine.exec(touch).then(() => timed(() => machine.snapshot())), 0),
      peer: {
        name: "`docker commit`",
        samples: await sample(
          3,
          () =>
            docker.exec(container, touch).then(() =>
              timedOnce(
                () => docker.commit(container),
                (image) => docker.removeImage(image),
              ),
            ),
          0,
        ),
      },
    };

    const fork = async () => Promise.all((await machine.fork()).map(firstOutput));
    const commitAndRun = async () => {
      const image = await docker.commit(container);
      return { image, copy: await firstOutputInDocker(docker, image) };
    };
    if (megabytes > 0) {
      yield {
        name: `Fork of that machine, to first output`,
        unit: "ms",
        berth: await sample(10, () => timedOnce(fork, (forks) => Promise.all(forks.map((one) => one.delete()))), 0),
        peer: {
          name: "commit and run",
          samples: await sample(
            3,
            () =>
              docker
                .exec(container, touch)
                .then(() =>
                  timedOnce(commitAndRun, ({ image, copy }) =>
                    docker.remove(copy).then(() => docker.removeImage(image)),
                  ),
                ),
            0,
          ),
        },
      };
    }
    if (megabytes === 100) {
      const unsynced = "head -c 100MB /dev/urandom > $(mktemp)";
      yield {
        name: "Snapshot, just after 100 MB were written and not synced",
        unit: "ms",
        berth: await sample(5, () => machine.exec(unsynced).then(() => timed(() => machine.snapshot())), 0),
      };
    }
    await Promise.all([machine.delete(), docker.remove(container)]);
    await berth.storage.prune();
  }
}
