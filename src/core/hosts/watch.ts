// Each server keeps a link to every host, renews the leases that are due, and gives up the hosts that nobody can reach.
import { repeat, within } from "../../lib/waiting.ts";
import { stewardHost } from "../servers/stewards.ts";
import type { FleetCore, HostLink, HostRow } from "./fleet.ts";
import { readFacts } from "./holdings.ts";
import { declareLost, renewLease } from "./lease.ts";
import { hasSurelyLapsed, isDue, keepVigil, type Vigil } from "./lease-rules.ts";
import { listenTo } from "./listen.ts";
import { recordMembers } from "./members.ts";
import { allHosts } from "./where.ts";

const MEMBERS_MS = 1000;
/** At start-up, hosts that are there get this long to answer, so that the first request does not find them away. */
const FIRST_CONTACT_MS = 5000;

interface Watch extends Disposable {
  /** A change to this ends the link, and with it every call that waits on it. */
  key: string;
  link: HostLink;
  look(row: HostRow): void;
  /** Resolves after the first renewal, or the first failure to reach it. */
  tried: Promise<unknown>;
}

const keyOf = (row: HostRow): string => `${row.address} ${row.epoch}`;

function watchHost(core: FleetCore, first: HostRow): Watch {
  const { name } = first;
  const { leaseMs } = core.fleet;
  let row = first;
  const link = core.fleet.connect(first, () => row.identity ?? undefined);
  const tried = Promise.withResolvers<unknown>();
  let vigil: Vigil | undefined;
  let steward: Disposable | undefined;
  /** The process at the other end has taken a lease from this server, since the link last came up. */
  let [confirmed, renewing, reading, ended] = [false, false, false, false];

  async function renew(): Promise<void> {
    const hadLapsed = !confirmed || row.leaseLeft <= 0;
    if (!(await renewLease(core, row, link)) || ended) return;
    confirmed = true;
    if (hadLapsed) core.stewards.review(name);
    if (reading) return;
    reading = true;
    // The next renewal does not wait for this.
    void readFacts(core, name, link)
      .catch((err: unknown) => core.log.warn({ err, host: name }, "cannot read a host's room"))
      .finally(() => (reading = false));
  }

  function renewIfDue(): void {
    if (renewing || !link.connected() || (confirmed && !isDue(row.leaseLeft, leaseMs))) return;
    renewing = true;
    void renew()
      .catch((err: unknown) => ended || core.log.warn({ err, host: name }, "cannot renew a host's lease"))
      .finally(() => tried.resolve((renewing = false)));
  }

  listenTo(core, name, link);
  link.onConnected(() => {
    confirmed = false;
    renewIfDue();
  });
  link.ready().catch(tried.resolve);

  return {
    key: keyOf(first),
    link,
    tried: tried.promise,
    look(now) {
      if (row.leaseLeft <= 0 && now.leaseLeft > 0) core.stewards.review(name);
      row = now;
      vigil = keepVigil(vigil, `${row.leaseUntil} ${row.lostAt}`, performance.now(), leaseMs);
      // If it answers, the fault is the database's, which may be taking reads and no writes.
      const isSilent = row.lostAt === null && row.identity !== null && !link.connected();
      if (isSilent && hasSurelyLapsed(vigil, row.leaseLeft, leaseMs))
        declareLost(core, row).catch((err: unknown) => core.log.error({ err, host: name }, "cannot give up a host"));
      renewIfDue();
      if (!link.connected()) {
        steward?.[Symbol.dispose]();
        steward = undefined;
      } else if (confirmed) steward ??= stewardHost(core, name, () => link.steward());
    },
    [Symbol.dispose]() {
      ended = true;
      steward?.[Symbol.dispose]();
      link[Symbol.dispose]();
    },
  };
}

export async function watchHosts(core: FleetCore): Promise<Disposable> {
  const { fleet, log } = core;
  const watches = new Map<string, Watch>();

  async function look(): Promise<void> {
    const rows = new Map((await allHosts(core.db)).map((row) => [row.name, row]));
    for (const [name, watch] of watches) {
      const row = rows.get(name);
      if (row && keyOf(row) === watch.key) continue;
      for (const map of [watches, fleet.hosts]) map.delete(name);
      watch[Symbol.dispose]();
    }
    for (const [name, row] of rows) {
      const watch = watches.get(name) ?? watchHost(core, row);
      watches.set(name, watch);
      fleet.hosts.set(name, { row, link: watch.link });
      watch.look(row);
    }
  }

  let lastComplaint: string | undefined;
  const complain = (err: unknown): void => {
    if (lastComplaint !== String(err)) log.warn({ err }, "cannot tell which hosts there are; the last list stands");
    lastComplaint = String(err);
  };
  const askMembers = (): Promise<void> => recordMembers(core).then(() => (lastComplaint = undefined));
  await askMembers().catch(complain);
  await look();

  const timers = new DisposableStack();
  timers.use(repeat(MEMBERS_MS, askMembers, complain));
  timers.use(repeat(Math.min(1000, fleet.leaseMs / 20), look, (err) => log.warn({ err }, "cannot look at the hosts")));
  await within(Promise.all(watches.values().map((watch) => watch.tried)), FIRST_CONTACT_MS);
  await look();
  return timers;
}
