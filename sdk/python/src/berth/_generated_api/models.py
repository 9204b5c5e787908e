# Generated from src/contract by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from berth._wire.model import Model

__all__ = [
    "Amounts",
    "ApiKey",
    "Attempt",
    "Brief",
    "BrowserPage",
    "BrowserPageDialog",
    "BrowserPageTab",
    "BuildEventBuilt",
    "BuildEventStarted",
    "BuildEventUpload",
    "BuildOutput",
    "BuildStep",
    "BuiltStep",
    "Change",
    "Checkpoint",
    "CheckpointInfo",
    "CommandFailedBefore",
    "CommandInfo",
    "CommandTty",
    "ConsoleLink",
    "CreatedKey",
    "CreatedWebhook",
    "Decision",
    "Denial",
    "DesktopControl",
    "DesktopInfo",
    "DesktopLastHandBack",
    "DesktopRequest",
    "Effect",
    "EffectRequest",
    "EffectRequestHeader",
    "Environment",
    "EvalResult",
    "FileEvent",
    "FileInfo",
    "FleetHost",
    "Grant",
    "Identity",
    "Image",
    "ImageEventDone",
    "ImageProgress",
    "LedgerStatus",
    "Lineage",
    "LineageMachine",
    "ListeningPort",
    "LiveUsage",
    "LiveUsageMachine",
    "MachineInfo",
    "MachineStats",
    "MachineUpload",
    "Mount",
    "NetworkPolicy",
    "NetworkPolicyEnvironment",
    "NetworkReport",
    "OffloadResult",
    "OnceRun",
    "PackageReport",
    "PackageReportProblem",
    "Preview",
    "PreviewLink",
    "Prices",
    "Project",
    "PruneResult",
    "PruneResultKept",
    "PruneResultRemoved",
    "Quota",
    "QuotaLimits",
    "QuotaUsed",
    "RebuildReport",
    "RebuildReportAccount",
    "RebuildReportFrom",
    "RebuildReportLeftBehind",
    "RebuildReportPackages",
    "RebuildReportTo",
    "Screen",
    "Secret",
    "Service",
    "ServiceLastExit",
    "ServiceOutput",
    "Snapshot",
    "SnapshotUpload",
    "SshGateway",
    "SshKey",
    "StorageReport",
    "StorageReportArea",
    "StorageReportFreeable",
    "StorageReportMachine",
    "StorageReportObjects",
    "StorageReportPool",
    "TaskInfo",
    "TaskMachine",
    "TimelineEvent",
    "TimelineEventPrevious",
    "TimelinePage",
    "UsageReport",
    "UsageReportItem",
    "UsageSeries",
    "UsageSeriesPoint",
    "Verification",
    "Volume",
    "Webhook",
    "WriteRule",
]


class PackageReportProblem(Model):
    line: int | None
    """Null if it is about the whole file."""
    message: str
    hint: str


class PackageReport(Model):
    state: Literal["checking", "none", "installing", "satisfied", "failed"]
    """`none`: there is no /root/berth.packages. `failed`: the lines that are not in `problems` are satisfied."""
    command_id: str | None
    """The command that installs what was missing."""
    problems: list[PackageReportProblem]


class MachineUpload(Model):
    """Its disk in object storage. Null until an upload has ended or failed."""
    state: Literal["waiting", "uploaded", "dropped"]
    """`dropped`: only object storage has it, and it is fetched when it is needed."""
    as_of: datetime | None
    """The moment that its verified upload holds. Null until there is one."""
    error: str | None
    """Why the last try failed. It is tried again."""


class Mount(Model):
    kind: Literal["volume", "bucket", "repository"]
    source: str
    path: str
    read_only: bool
    """It was asked for, or the machine is speculative."""
    commit: str | None
    """What a repository is pinned to."""
    secret: str | None
    """The name of the secret that holds a bucket's key."""


class MachineInfo(Model):
    id: str
    name: str
    state: Literal["starting", "running", "asleep", "stopping", "archived", "failed"]
    reason: str | None
    """Why it failed, or what put it in this state if no request did."""
    image: str
    image_digest: str
    isolation: Literal["container", "gvisor", "microvm"]
    accelerator: Literal["kvm", "emulation"] | None
    """For a microVM, what ran it at its latest start."""
    host: str | None
    """In a fleet, the host that has it."""
    cpus: float
    memory: int
    """Bytes."""
    disk: int
    """Bytes that the machine and its snapshots may write, beyond the image."""
    pids: int
    """Processes and threads."""
    env: dict[str, str]
    auto_resume: bool
    auto_recover: bool
    """If its host is lost, it comes back from its last upload, without what it wrote since."""
    sleep_after: float | None
    """Seconds idle until it sleeps; null for never."""
    archive_after: float | None
    """Seconds idle until it is archived; null for never."""
    delete_after: float | None
    """Seconds from archiving until it is deleted; null for never."""
    snapshot_every: float | None
    """Seconds between automatic snapshots while it runs; null for never."""
    backup_every: float | None
    """Seconds between back-ups to object storage while it runs; null for never."""
    snapshot_before_command: bool
    self_fork: bool
    """From inside, it may snapshot and fork itself, and command those forks."""
    self_fork_limit: int
    """How many such forks it may have at a time, counting theirs."""
    labels: dict[str, str]
    packages: PackageReport
    upload: MachineUpload | None
    """Its disk in object storage. Null until an upload has ended or failed."""
    mounts: list[Mount]
    live: bool
    """It is archived with its memory, and carries on from there when it is resumed."""
    snapshot_id: str | None
    """The snapshot that its disk was last saved as, or started from."""
    forked_from: str | None
    """The id of the machine that it is a fork of."""
    speculative: bool
    """Its writes are held until it is kept."""
    task_id: str
    """Its current task."""
    environment: str | None
    """The name of the environment whose network rules it follows."""
    created_at: datetime
    expires_at: datetime | None
    """When its `ttl` ends, and it is deleted."""
    archived_at: datetime | None


class MachineStats(Model):
    cpu_seconds: float
    """Since this boot."""
    memory: int
    """Bytes, without cache that can be dropped."""
    disk: int
    """Bytes that count against `disk`."""
    pids: int


class CommandTty(Model):
    cols: int
    rows: int


class CommandFailedBefore(Model):
    """It had already failed the same way in this task: how often, and the last time."""
    times: int
    last_at: datetime
    command_id: str
    machine_name: str


class CommandInfo(Model):
    id: str
    machine_id: str
    argv: list[str] | None
    shell: str | None
    cwd: str | None
    user: str
    tty: CommandTty | None
    interactive: bool
    key: str | None
    once: str | None
    why: str | None
    state: Literal["running", "exited", "interrupted"]
    exit_code: int | None
    """128+n after signal n, 124 after a timeout; null unless `exited`."""
    signal: str | None
    timed_out: bool
    reason: str | None
    """Why it ended, where the exit code does not say: out of memory, archived."""
    failed_before: CommandFailedBefore | None
    """It had already failed the same way in this task: how often, and the last time."""
    started_at: datetime
    ended_at: datetime | None


class Screen(Model):
    cols: int
    rows: int
    data: str
    """Escape sequences that draw the terminal as it stands."""
    cursor: int
    """Follow the output from here."""


class EvalResult(Model):
    exit_code: int
    """124 if its time ran out, and 137 if its memory did."""
    stdout: str
    stderr: str
    truncated: bool
    """Output past the limit was dropped."""
    value: Any
    """The value of TypeScript's last expression, as JSON."""
    files: dict[str, str | bytes]
    """Those that it added or changed."""
    deleted: list[str]
    timed_out: bool
    reason: str | None
    """Which limit ended it, if one did."""
    denied: list[str]
    """What the gateway refused it."""
    duration: float
    """Seconds."""


class FileInfo(Model):
    path: str
    """Absolute."""
    name: str
    type: Literal["file", "directory", "symlink", "other"]
    size: int
    mode: int
    """Permission bits, as in 0o644."""
    uid: int
    gid: int
    modified_at: datetime
    target: str | None
    """Where a link points."""


class FileEvent(Model):
    type: Literal["ready", "created", "changed", "removed", "overflow"]
    """`ready` comes first, once the watch is in place. A file that is replaced whole is `created`. After `overflow`, events were lost: list again."""
    path: str


class TimelineEventPrevious(Model):
    project: str | None
    """The hash of the project's event before. Null for its first."""
    machine: str | None
    """The hash of the machine's event before. Null for its first."""
    task: str | None
    """The hash of the task's event before. Null for its first."""


class TimelineEvent(Model):
    version: Literal[1]
    cursor: str
    """Pass it to read on from this event, in any view of the project."""
    time: datetime
    """When the server recorded it."""
    kind: str
    """`noun.verb`. docs/timeline.md lists them, and more will be added."""
    actor: str
    """`key:NAME`, `ssh:NAME`, `preview:ACCESS`, `root`, or `berth` for the server itself."""
    summary: str
    """One line of plain text, with no control characters."""
    project_id: str
    machine_id: str | None
    machine_name: str | None
    task_id: str | None
    data: dict[str, Any]
    """Depends on the kind. Its text may be a guest's."""
    previous: TimelineEventPrevious
    hash: str
    """SHA-256 of every field but this and `cursor`, as canonical JSON (RFC 8785)."""


class TimelinePage(Model):
    items: list[TimelineEvent]
    next_cursor: str | None
    latest_cursor: str
    """The timeline's end when this was read. What happens next comes after it."""


class Verification(Model):
    intact: bool
    chain: str
    """The id of the machine, the task or the project whose chain was checked."""
    events: int
    """How many were found sound."""
    expired: int
    """How many came before those, and were removed by retention."""
    head: str | None
    """The hash of the last sound one. Keep it elsewhere, as an `anchor`."""
    problem: str | None


class ServiceLastExit(Model):
    code: int | None
    signal: str | None
    error: str | None
    """Why it could not be started."""
    at: datetime


class Service(Model):
    name: str
    argv: list[str] | None
    shell: str | None
    cwd: str | None
    env: dict[str, str]
    user: str
    port: int | None
    ready_path: str | None
    state: Literal["starting", "ready", "backoff", "asleep", "stopped", "unknown"]
    """`asleep` and `stopped` follow the machine. `unknown` means that the machine did not answer."""
    pid: int | None
    restarts: int
    """In this boot, since its definition last changed."""
    last_exit: ServiceLastExit | None


class ServiceOutput(Model):
    data: bytes
    """Stdout and stderr together."""
    cursor: int
    """Where to read on from. It jumps ahead where old output was dropped."""


class PreviewLink(Model):
    url: str
    """Unless it is public, it holds a secret that is shown only this once."""
    port: int
    access: Literal["private", "shared", "public"]
    expires_at: datetime | None


class Preview(Model):
    port: int
    url: str
    """The plain address, which holds no secret."""
    public: bool
    private_links: int
    share_links: int


class ListeningPort(Model):
    address: str
    port: int


class DesktopControl(Model):
    """Null unless a person has control."""
    by: str
    since: datetime
    expires_at: datetime
    yours: bool
    """The `viewer` of this request has it."""


class DesktopRequest(Model):
    machine_id: str
    machine_name: str
    reason: str
    by: str
    created_at: datetime


class DesktopLastHandBack(Model):
    by: str
    """Who had control."""
    how: Literal["handedBack", "left", "expired", "forced"]
    note: str | None
    at: datetime


class DesktopInfo(Model):
    started: bool
    """It runs whenever the machine does."""
    mode: Literal["full", "browser"] | None
    width: int | None
    height: int | None
    control: DesktopControl | None
    """Null unless a person has control."""
    request: DesktopRequest | None
    """Open until a person has had control, or it is withdrawn."""
    last_hand_back: DesktopLastHandBack | None


class BrowserPageDialog(Model):
    type: Literal["alert", "confirm", "prompt", "beforeunload"]
    message: str


class BrowserPageTab(Model):
    id: str
    url: str
    title: str
    current: bool


class BrowserPage(Model):
    url: str
    title: str
    loading: bool
    tree: str
    """The accessibility tree, a node a line, as in `button \"Save\" [e12]`. Empty while a dialog is open."""
    next_offset: int | None
    """Where to read on from, if the tree was cut."""
    dialog: BrowserPageDialog | None
    tabs: list[BrowserPageTab]


class SnapshotUpload(Model):
    """Null if there is no object storage."""
    state: Literal["waiting", "uploaded", "dropped"]
    """`dropped`: only object storage has it, and it is fetched when it is needed."""
    as_of: datetime | None
    """The moment that its verified upload holds. Null until there is one."""
    error: str | None
    """Why the last try failed. It is tried again."""


class Snapshot(Model):
    id: str
    name: str | None
    machine_id: str
    machine_name: str
    parent_id: str | None
    """Its nearest ancestor that still exists."""
    cause: Literal["build", "request", "fork", "rollback", "rebuild", "schedule", "command", "checkpoint", "backup"]
    live: bool
    """It holds memory and running processes too."""
    labels: dict[str, str]
    image: str
    bytes: int | None
    """Written since its parent. Null only in the answer that creates it."""
    upload: SnapshotUpload | None
    """Null if there is no object storage."""
    created_at: datetime
    last_used_at: datetime
    expires_at: datetime | None
    """Null if it is named, a checkpoint keeps it, or a machine stands on it."""


class LineageMachine(Model):
    id: str
    name: str
    state: Literal["starting", "running", "asleep", "stopping", "archived", "failed"]
    snapshot_id: str | None
    forked_from: str | None


class Lineage(Model):
    """A forest: a snapshot hangs from `parentId`, a machine from `snapshotId`."""
    snapshots: list[Snapshot]
    machines: list[LineageMachine]


class TaskMachine(Model):
    id: str
    name: str


class TaskInfo(Model):
    id: str
    prompt: str | None
    state: Literal["open", "ended"]
    outcome: str | None
    """What was said of it when it was ended."""
    machines: list[TaskMachine]
    """Those whose current task it is."""
    created_at: datetime
    ended_at: datetime | None


class Checkpoint(Model):
    id: str
    task_id: str
    version: int
    """Counts the task's checkpoints, on all of its branches."""
    parent_version: int
    """The one that it followed, or 0."""
    data: Any
    note: str | None
    snapshot_id: str | None
    """The disk that is tied to it, while that exists."""
    actor: str
    machine_id: str | None
    machine_name: str | None
    created_at: datetime


class CheckpointInfo(Model):
    id: str
    task_id: str
    version: int
    """Counts the task's checkpoints, on all of its branches."""
    parent_version: int
    """The one that it followed, or 0."""
    note: str | None
    snapshot_id: str | None
    """The disk that is tied to it, while that exists."""
    actor: str
    machine_id: str | None
    machine_name: str | None
    created_at: datetime


class Decision(Model):
    id: str
    text: str
    why: str
    rejected: list[str]
    actor: str
    machine_id: str | None
    machine_name: str | None
    created_at: datetime


class Attempt(Model):
    command: str
    cwd: str | None
    why: str | None
    outcome: Literal["succeeded", "failed", "interrupted"]
    exit_code: int | None
    reason: str | None
    output: str
    """The end of what it printed last time."""
    times: int
    """How often it has ended this way."""
    first_at: datetime
    last_at: datetime
    command_id: str | None
    """Of the last time, as is the machine. Null if it was only reported."""
    machine_id: str
    machine_name: str


class Brief(Model):
    text: str
    tokens: int
    """An estimate that errs on the high side. It is never above the budget."""
    omitted: list[str]
    """What did not fit."""


class OnceRun(Model):
    task_id: str
    key: str
    state: Literal["running", "done", "failed", "unknown"]
    result: Any
    """Null unless a function is `done`."""
    reason: str | None
    """Why it failed, or is unknown."""
    command_id: str | None
    """If it is a command's."""
    actor: str
    machine_id: str | None
    machine_name: str | None
    created_at: datetime


class Change(Model):
    path: str
    path_base64: str | None
    """The path's exact bytes, if they are not UTF-8."""
    change: Literal["added", "changed", "deleted"]
    type: Literal["file", "directory", "symlink", "other"]
    patch: str | None
    """A unified diff, or a line that says why there is none."""


class RebuildReportFrom(Model):
    name: str
    digest: str


class RebuildReportTo(Model):
    name: str
    digest: str


class RebuildReportAccount(Model):
    kind: Literal["user", "group"]
    name: str
    id: int
    former_id: int
    """Where it differs from `id`, the kept files were given the new one."""


class RebuildReportPackages(Model):
    reinstalled: list[str]
    skipped: list[str]
    command_id: str | None
    """The command that installed them."""


class RebuildReportLeftBehind(Model):
    path: str
    path_base64: str | None
    """The path's exact bytes, if they are not UTF-8."""
    change: Literal["added", "changed", "deleted"]
    type: Literal["file", "directory", "symlink", "other"]


class RebuildReport(Model):
    from_: RebuildReportFrom
    to: RebuildReportTo
    undo: str | None
    """The snapshot of the machine as it was. Null after a dry run."""
    kept: list[str]
    accounts: list[RebuildReportAccount]
    """Users and groups that the new image lacked, or numbered otherwise."""
    packages: RebuildReportPackages
    left_behind: list[RebuildReportLeftBehind]
    """Changes to the old image that are gone. A directory that was added stands for all in it."""
    left_behind_count: int
    """More than are listed, if there are over 1,000."""
    forgotten_keys: list[str]
    """Commands under these keys will run again."""
    created_at: datetime


class BuildEventStarted(Model):
    type: Literal["started"]
    build: str


class BuildStep(Model):
    type: Literal["step"]
    number: int
    of: int
    title: str
    cached: bool
    """It was there before this build began."""


class BuildOutput(Model):
    type: Literal["output"]
    text: str
    command: str
    cursor: int


class BuildEventUpload(Model):
    """The build waits until these bytes are sent."""
    type: Literal["upload"]
    digest: str


class Environment(Model):
    id: str
    name: str
    image: str
    image_digest: str
    snapshot_id: str
    """What its machines start from."""
    repo: str | None
    commit: str | None
    """Of `repo`. It stays until a build is told to refresh it."""
    settings: dict[str, Any]
    """What its machines are created with."""
    machines: int
    """How many follow its network rules."""
    created_at: datetime
    built_at: datetime


class BuiltStep(Model):
    title: str
    cached: bool
    """It was there before this build began."""


class BuildEventBuilt(Model):
    type: Literal["built"]
    environment: Environment
    steps: list[BuiltStep]


class Grant(Model):
    name: str
    variable: str
    """Holds the placeholder in the machine."""
    placeholder: str
    hosts: list[str]
    problem: str | None
    """Why the secret is withheld, if it is."""


class WriteRule(Model):
    writes: Literal["pass", "once", "ask", "deny"] | None
    """`pass` only records, `once` replays repeats, `ask` holds for approval, `deny` refuses."""
    identity: list[str] | None
    """Fields of the body or the query whose values tell one write from another."""
    treat_as: Literal["read", "write"] | None
    """Overrides what the method and the known reads say."""
    idempotent: bool | None
    """Doing it twice is the same as doing it once, as with PUT."""
    honours_key: bool | None
    """The upstream does a request once for each Idempotency-Key."""
    window: float | None
    """Seconds."""
    wait: float | None
    """Seconds."""
    rule: str


class NetworkPolicyEnvironment(Model):
    """Those of its rules that come from its environment."""
    name: str
    allow: list[str]
    deny: list[str]
    writes: Literal["pass", "once", "ask", "deny"] | None
    write_rules: list[WriteRule]


class NetworkPolicy(Model):
    mode: Literal["closed", "allowlist", "open"]
    allow: list[str]
    deny: list[str]
    secrets: list[Grant]
    writes: Literal["pass", "once", "ask", "deny"] | None
    write_rules: list[WriteRule]
    environment: NetworkPolicyEnvironment | None
    """Those of its rules that come from its environment."""


class Denial(Model):
    at: datetime
    """When it last happened."""
    count: int
    protocol: Literal["dns", "tcp", "tls", "http", "https"]
    target: str
    """[METHOD ]HOST[:PORT][/PATH], without the query."""
    reason: str
    hint: str
    """What would lift it."""


class NetworkReport(NetworkPolicy):
    denials: list[Denial]
    """Newest first."""


class Secret(Model):
    id: str
    name: str
    hosts: list[str]
    """The rules under which the placeholder is swapped for the value."""
    placeholder: str
    """What machines hold instead. It never changes."""
    machines: list[str]
    """The names of the machines that it is granted to."""
    problem: str | None
    """Why it is withheld from them, if it is."""
    created_at: datetime
    updated_at: datetime


class ImageProgress(Model):
    type: Literal["progress"]
    stage: str
    detail: str | None
    """How far the stage has got."""


class Image(Model):
    name: str
    digest: str
    bytes: int
    created_at: datetime
    source: str
    """`built`, `archive`, `export`, or the reference that it was pulled by."""


class ImageEventDone(Model):
    type: Literal["done"]
    image: Image


class EffectRequestHeader(Model):
    name: str
    value: str


class EffectRequest(Model):
    """For reading, with credentials blanked. It is a machine's text. Null once erased, or if the vault is locked."""
    url: str
    headers: list[EffectRequestHeader]
    body: str
    truncated: bool


class Effect(Model):
    id: str
    task_id: str
    machine_id: str
    machine_name: str
    state: Literal["held", "sent", "failed", "unknown", "rejected"]
    in_flight: bool
    """It is `unknown` only because the upstream has yet to answer."""
    pending: bool
    """Its request is stored, and waits for `approve`, `reject` or `keep`."""
    hold: Literal["ask", "unknown", "restored", "speculative", "overwritten"] | None
    """Why it was held, if it ever was."""
    method: str
    target: str
    """HOST:PORT/PATH, without the query."""
    status: int | None
    """Of the upstream's response."""
    reason: str | None
    """Why it is in this state, unless it is `sent`."""
    matched_by: Literal["identity", "key", "content"]
    """What tells a repeat of it."""
    replays: int
    """How many repeats were given its response."""
    repeats: str | None
    """The effect of unknown outcome that this one tries again."""
    decided_by: str | None
    request: EffectRequest | None
    """For reading, with credentials blanked. It is a machine's text. Null once erased, or if the vault is locked."""
    created_at: datetime
    sent_at: datetime | None


class LedgerStatus(Model):
    gap_since: datetime | None
    """After a restore: when the back-up was taken. Until acknowledged, `once` asks."""


class Webhook(Model):
    url: str
    created_at: datetime
    last_at: datetime | None
    """When it was last called."""
    last_error: str | None
    """Why that call failed, if it did."""


class CreatedWebhook(Webhook):
    secret: str
    _hidden = ("secret",)


class Volume(Model):
    id: str
    name: str
    size: int
    """Bytes that it may hold."""
    used: int | None
    """Bytes. Null if its host does not have it, or does not answer."""
    machines: list[str]
    """The names of the machines that mount it, archived ones too."""
    created_at: datetime


class StorageReportPool(Model):
    size: int
    used: int
    free: int
    on_host: int
    """What the pool takes of the host's disk."""


class StorageReportArea(Model):
    kind: Literal["images", "machines", "snapshots", "volumes", "caches", "overhead", "logs", "database", "tools"]
    count: int
    bytes: int


class StorageReportMachine(Model):
    id: str
    name: str
    project: str
    bytes: int
    limit: int


class StorageReportObjects(Model):
    """Null if there is no object storage."""
    url: str | None
    """Where new uploads go."""
    uploaded: int
    """Snapshots, counting machines' back-ups."""
    waiting: int
    failing: int
    """Of those that are waiting."""
    dropped: int
    """Snapshots and disks that no host has."""
    bytes: int
    """At most this much is in the store."""
    waiting_since: datetime | None
    error: str | None
    """The oldest failure."""


class StorageReportFreeable(Model):
    kind: Literal["snapshot", "image", "repository", "logs", "leftover"]
    name: str
    bytes: int
    """An estimate: data that something else shares stays."""


class StorageReport(Model):
    """All sizes are bytes."""
    pool: StorageReportPool
    areas: list[StorageReportArea]
    machines: list[StorageReportMachine]
    objects: StorageReportObjects | None
    """Null if there is no object storage."""
    freeable: list[StorageReportFreeable]
    """What `prune` would remove, with `leftovers`."""


class PruneResultRemoved(Model):
    kind: Literal["snapshot", "image", "repository", "logs", "leftover"]
    name: str
    bytes: int
    """An estimate: data that something else shares stays."""


class PruneResultKept(Model):
    kind: Literal["snapshot", "image", "repository", "logs", "leftover"]
    name: str
    bytes: int
    """An estimate: data that something else shares stays."""


class PruneResult(Model):
    removed: list[PruneResultRemoved]
    kept: list[PruneResultKept]
    """Leftovers, unless they were asked for."""
    freed: int
    """Bytes given back to the host."""


class OffloadResult(Model):
    """How many local copies were dropped."""
    disks: int
    snapshots: int


class FleetHost(Model):
    name: str
    address: str | None
    """Null for a server's own host."""
    state: Literal["ready", "unhealthy", "unreachable", "lost"]
    """Only a ready host takes new machines. A lost one's may be brought back elsewhere."""
    draining: bool
    """It takes no new machines, and those that it has are being moved off."""
    drain_problem: str | None
    """What holds its drain up."""
    machines: int
    """Those whose disk it has, in every project."""
    running: int
    """Those of them that are started."""
    sole_snapshots: int
    """Snapshots that exist nowhere else."""
    sole_images: int
    """Images that a name means, and that exist nowhere else."""
    cpus: float
    memory: int
    """Bytes, as are the next two."""
    memory_promised: int
    disk_room: int
    tiers: list[Literal["container", "gvisor", "microvm"]]
    lost_at: datetime | None


class Amounts(Model):
    cpu_seconds: float
    """Time on a core. Waiting is free."""
    memory_byte_seconds: float
    """Memory in use while awake, without cache."""
    stored_byte_seconds: float
    """Its disk and its snapshots, in any state."""
    traffic_bytes: float
    """Through the gateway, both ways."""
    cost: float
    """At the prices that held at the time."""


class UsageReportItem(Amounts):
    key: str
    """An id, or the label's value, which is empty for machines without it."""
    name: str
    """A machine's or a project's name, or else the key."""


class UsageReport(Model):
    items: list[UsageReportItem]
    next_cursor: str | None
    since: datetime
    until: datetime
    currency: str
    total: Amounts


class UsageSeriesPoint(Amounts):
    time: datetime
    """Its start: a multiple of `step`."""


class UsageSeries(Model):
    since: datetime
    until: datetime
    currency: str
    step: float
    """Seconds."""
    points: list[UsageSeriesPoint]


class LiveUsageMachine(Model):
    id: str
    name: str
    project: str
    state: Literal["starting", "running", "asleep", "stopping", "archived", "failed"]
    cores: float
    """How many it kept busy."""
    memory: int
    memory_limit: int
    pids: int
    stored: int
    traffic_per_second: float
    cost_per_hour: float
    """If it went on like this."""


class LiveUsage(Model):
    currency: str
    machines: list[LiveUsageMachine]


class Prices(Model):
    currency: str
    cpu_hour: float
    memory_gib_hour: float
    storage_gib_month: float
    """A month is 30 days."""
    traffic_gib: float


class QuotaLimits(Model):
    machines: int | None
    """In any state."""
    cpus: float | None
    """The limits of running and sleeping machines, added up."""
    memory: int | None
    """The same, in bytes."""
    stored: int | None
    """Bytes. Past it, no machine is made."""
    budget: float | None
    """Cost in a calendar month, in UTC. Past it, machines sleep."""


class QuotaUsed(Model):
    machines: float | None
    cpus: float | None
    memory: float | None
    stored: float | None
    budget: float | None


class Quota(Model):
    currency: str
    limits: QuotaLimits
    used: QuotaUsed


class Identity(Model):
    project: str
    scope: Literal["read", "operate", "admin"]
    operator: bool
    key_id: str | None
    """Null on the root-only socket."""
    version: str
    """The server's."""


class Project(Model):
    id: str
    name: str
    created_at: datetime


class ApiKey(Model):
    id: str
    name: str
    project: str
    scope: Literal["read", "operate", "admin"]
    operator: bool
    """It also manages projects and the host's storage."""
    prefix: str
    """How the key starts, to tell keys apart."""
    created_at: datetime


class CreatedKey(ApiKey):
    key: str
    """Shown this once."""
    _hidden = ("key",)


class ConsoleLink(Model):
    url: str
    """At the server's own listener. From elsewhere, put your address for it before `path`."""
    path: str
    """With the code in its fragment."""
    expires_at: datetime


class SshGateway(Model):
    port: int
    host_key: str
    """Its type and its Base64, as in known_hosts. It never changes."""
    fingerprint: str


class SshKey(Model):
    id: str
    name: str
    public_key: str
    """Its type and its Base64, as in authorized_keys."""
    fingerprint: str
    """As `ssh-keygen -l` prints it."""
    api_key_id: str | None
    """The `operate` key that added it. Revoking that key revokes this one."""
    created_at: datetime
