// How each member of `Host` crosses. Both ends are made from this table, and a host answers nothing that is not in it.

import { z } from "zod";
import { Screen } from "../../contract/api/commands.ts";
import { Change } from "../../contract/api/diff.ts";
import { CarriedAccount, RebuildReport } from "../../contract/api/rebuild.ts";
import { FileDetails } from "../../contract/guest/file-details.ts";
import { NetworkEvent } from "../../contract/network/control.ts";
import { Outcome } from "../../contract/network/ledger.ts";
import * as guest from "../guest/answers.ts";
import type { Host } from "../interface/host.ts";
import * as stored from "../volumes/answers.ts";
import * as is from "./answers.ts";
import {
  change,
  constant,
  handle,
  listener,
  news,
  opened,
  read,
  socket,
  stream,
  type Table,
  take,
  view,
} from "./wire/ways.ts";

export const METHODS: Table<Required<Host>> = {
  lease: {
    ask: read(z.object({ ticket: is.Text, epoch: z.int() })),
    grant: change(),
  },
  capacity: read(is.Capacity),
  sftpServer: constant(is.Texts),
  images: {
    defaultName: constant(is.Text),
    hostsOwn: constant(is.Text),
    list: read(z.array(is.Image)),
    find: read(is.Image.optional()),
    build: change(is.Image, { reports: is.Progress }),
    pull: change(is.Image, { reports: is.Progress }),
    import: change(is.Image, { reports: is.Progress }),
    remove: change(),
  },
  storage: {
    createDisk: change(),
    removeDisk: change(),
    forgetMachine: change(),
    diskUsage: read(is.Amount),
    createSnapshot: change(),
    removeSnapshot: change(),
    measureSnapshot: read(is.Amount),
    list: read(z.object({ disks: is.Texts, snapshots: is.Texts })),
    space: read(is.Space),
    breakdown: read(is.Breakdown),
    reclaim: change(),
  },
  objects: {
    upload: change(
      z.object({
        checksum: z.string().regex(/^[0-9a-f]{64}$/),
        bytes: is.Amount,
        sent: is.Amount,
        packs: z.record(z.string(), is.Texts),
      }),
    ),
    fetch: change(),
    verify: change(),
    differs: change(z.boolean()),
    remove: change(),
  },
  volumes: {
    list: read(stored.StoredVolumes),
    remove: change(),
    checkBucket: change(),
    listBuckets: read(stored.BucketCaches),
    setBucketKey: change(),
    discardBucket: change(),
    takeNews: take(stored.BucketNews),
    listRefs: read(is.Text),
    checkOut: change(stored.Commit),
    removeCommits: change(),
  },
  machines: {
    list: read(z.array(is.BootStatus)),
    status: read(is.BootStatus.optional()),
    start: change(),
    apply: change(),
    stop: change(),
    sleep: change(),
    wake: change(),
    save: change(),
    seal: change(),
    carryOn: change(),
    usage: read(is.BootUsage),
    activity: read(z.array(is.BootActivity)),
    counters: take(z.array(is.BootCounters)),
    onExit: news,
    guest: view({
      files: {
        read: opened(is.Bytes),
        write: change(guest.File),
        stat: read(guest.File),
        details: read(z.array(FileDetails)),
        list: read(guest.Files),
        makeDirectory: change(guest.File),
        move: change(guest.File),
        remove: change(),
        watch: opened(guest.Change),
        readTree: opened(is.Bytes),
        writeTree: change(),
      },
      dial: socket,
      listen: listener,
      ports: read(guest.Ports),
      services: read(guest.Services),
      restartService: change(),
      serviceLogs: stream(z.object({ data: is.Bytes, cursor: z.int() })),
    }),
  },
  commands: {
    start: change(z.object({ pid: z.int().optional() })),
    ended: read(is.CommandEnd),
    release: change(),
    input: change(guest.InputTaken),
    resize: change(),
    signal: change(),
    hangUp: change(),
    kill: change(),
    read: stream(is.LogEvent),
    screen: read(Screen),
    listLogs: read(z.array(is.LogSummary)),
    removeLog: change(),
  },
  diff: {
    compare: stream(Change),
    readFile: stream(is.Bytes),
  },
  observer: {
    reporting: read(is.Texts),
    takePrograms: take(is.ProgramReport.optional()),
    diskVersion: read(is.Text.optional()),
    survey: change(is.Survey.optional()),
    retain: change(),
    release: change(),
    surveyed: read(is.Texts),
    bytes: read(is.Amount),
    forget: change(),
  },
  rebuild: {
    findKept: read(is.Texts),
    carryOver: change(z.array(CarriedAccount)),
    leftBehind: change(RebuildReport.pick({ leftBehind: true, leftBehindCount: true })),
  },
  exports: {
    measure: read(is.Amount),
    write: stream(is.Bytes),
    open: handle({ manifest: constant(z.unknown()), readImage: change(), skipImage: change(), readDisk: change() }),
  },
  eval: {
    run: change(is.EvalOutcome),
  },
  network: {
    expandPreset: read(is.Texts),
    cutOff: change(),
    takeEvents: take(z.array(NetworkEvent)),
    deliver: change(),
    notify: change(Outcome),
    openAttempts: read(is.Texts),
    onInsideConnection: news,
    serveLedger: news,
  },
};
