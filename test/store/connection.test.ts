// The way to PostgreSQL: TLS, wrong URLs, and connections that are lost.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { type AddressInfo, connect, createServer } from "node:net";
import { inspect } from "node:util";
import { Kysely, sql } from "kysely";
import { afterAll, beforeAll, expect, test } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { CommitInDoubt } from "../../src/store/in-doubt.ts";
import { openConnections } from "../../src/store/postgres/connections.ts";
import { postgresDialect } from "../../src/store/postgres/driver.ts";
import { type Database, openStore } from "../../src/store/store.ts";
import type { Tables } from "../../src/store/tables.ts";
import { POSTGRES_PASSWORD, startPostgres, type TestPostgres } from "../harness/postgres.ts";
import { freePort } from "../harness/server.ts";
import { scratchFile } from "../harness/stores.ts";

let postgres: TestPostgres;
let port: number;
beforeAll(async () => {
  port = await freePort();
  postgres = await startPostgres({ listen: { host: "127.0.0.1", port } });
});
afterAll(() => postgres[Symbol.asyncDispose]());

const mark = (db: Database, id: string) => db.insertInto("inTransit").values({ id }).execute();
const marks = async (db: Database, stem: string) =>
  (await db.selectFrom("inTransit").select("id").where("id", "like", `${stem}%`).orderBy("id").execute()).map(
    ({ id }) => id,
  );

async function refusal(url: string): Promise<string> {
  const error = await openStore(url).then(
    (store) => store[Symbol.asyncDispose](),
    (thrown) => thrown,
  );
  expect(inspect(error, { depth: 9, showHidden: true })).not.toContain(POSTGRES_PASSWORD);
  return `${error?.code}: ${error?.message}; ${error?.hint}`;
}

test("a wrong URL is explained, without its password", async () => {
  const { url } = postgres;
  expect(await refusal(url.replace("@", "x@"))).toMatch(/^unavailable.*berth1 at 127.*password authentication failed/);
  expect(await refusal(`${url}x`)).toMatch(/"berth1x" does not exist/);
  expect(await refusal(`${url}?sslmode=sure`)).toMatch(/^invalid_argument.*sslmode/);
  expect(await refusal(`${url}?sslmode=require`)).toMatch(/does not support SSL.*check sslmode/);
  for (const stray of ["/", "#", "?", "1/", "1?", "1#", "1?a="])
    expect(await refusal(url.replace("berth:", `berth:${stray}`))).toMatch(/^invalid_argument.*percent-encoded/);
});

test("with TLS the server's certificate is checked, by its issuer and its address", async () => {
  const [cert, key] = [await scratchFile(), await scratchFile()];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=db".split(" ");
  await run("openssl", [...request, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]);
  const tls = { cert: await readFile(cert, "utf8"), key: await readFile(key, "utf8") };
  await using secure = await startPostgres({ listen: { host: "127.0.0.1", port: await freePort() }, tls });
  const trusting = `${secure.url}?sslmode=verify-full&sslrootcert=${cert}`;

  await using store = await openStore(trusting);
  const { rows } = await sql`select ssl from pg_stat_ssl where pid = pg_backend_pid()`.execute(store.db);
  expect(rows).toEqual([{ ssl: 1 }]);
  expect(await refusal(`${secure.url}?sslmode=require`)).toMatch(/self-signed certificate.*sslrootcert/);
  expect(await refusal(trusting.replace("127.0.0.1", "localhost"))).toMatch(/does not match certificate/);
  expect(await refusal(trusting.replace(cert, `${cert}-gone`))).toMatch(/no such file.*sslrootcert/);
  expect(await refusal(secure.url)).toMatch(/no encryption/);
});

test("an outage fails what is under way and what waits as unavailable, and then the same store works again", async () => {
  await using store = await openStore(postgres.url);
  const { db } = store;
  await mark(db, "outage before");
  const cutShort = db.transaction().execute(async (each) => {
    await mark(each, "outage during");
    await postgres.stop("SIGQUIT");
    await mark(each, "outage too late");
  });
  const waiting = Array.from({ length: 100 }, (_, n) => (n % 2 ? mark(db, `outage ${n}`) : marks(db, "")));
  const outcomes = await Promise.all([cutShort, ...waiting].map((work) => work.catch(({ code }) => code)));
  expect(new Set(outcomes)).toEqual(new Set(["unavailable"]));
  await postgres.start();
  await mark(db, "outage over");
  expect(await marks(db, "outage")).toEqual(["outage before", "outage over"]);
});

test("a commit whose answer is lost is in doubt, is not repeated, and the next read tells how it ended", async () => {
  let cutAtCommit = false;
  const relay = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    for (const socket of [near, far]) socket.on("error", () => socket.destroy());
    near.pipe(far).pipe(near);
    near.on("data", (sent) => {
      if (!cutAtCommit || !sent.includes("commit\0")) return;
      cutAtCommit = false;
      near.destroy();
      far.resume().end();
    });
  }).listen(0, "127.0.0.1");
  await once(relay, "listening");
  using _relay = { [Symbol.dispose]: () => void relay.close() };
  await using store = await openStore(postgres.url.replace(`:${port}/`, `:${(relay.address() as AddressInfo).port}/`));
  cutAtCommit = true;
  await expect(mark(store.db, "doubt")).rejects.toThrow(CommitInDoubt);
  expect(await marks(store.db, "doubt")).toEqual(["doubt"]);
});

test("a server that stops in a transaction holds the others up only for a while, and commits nothing afterwards", async () => {
  await using other = (await openStore(postgres.url)).db;
  const dialect = postgresDialect(openConnections(postgres.url), { idle: 1000, lock: 0 });
  await using frozen = new Kysely<Tables>({ dialect });
  const both = (each: Database) => Promise.all([mark(each, "frozen"), mark(other, "frozen's rival")]);
  await expect(frozen.transaction().execute(both)).rejects.toMatchObject({ code: "unavailable" });
  expect(await marks(other, "frozen")).toEqual(["frozen's rival"]);
});
