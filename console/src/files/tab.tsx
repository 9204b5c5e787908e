import type { FileInfo, Files } from "@berth/sdk";
import {
  FileDirectoryFillIcon,
  FileIcon,
  FileSymlinkFileIcon,
  PlusIcon,
  SyncIcon,
  UploadIcon,
} from "@primer/octicons-react";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { useRef, useState } from "react";
import { first } from "../api/client.ts";
import { useOnce } from "../api/queries.ts";
import { count, formatSize, printable } from "../format.ts";
import { useMachine } from "../machines/current.ts";
import { WhenRunning } from "../machines/when-running.tsx";
import { Button, perform } from "../ui/button.tsx";
import { confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Field, Filter, matches } from "../ui/fields.tsx";
import { Card } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Ago, Line } from "../ui/text.tsx";
import { tell } from "../ui/toasts.tsx";
import { isTaken, upload } from "./transfer.ts";
import { Viewer } from "./viewer.tsx";

const HERE = "/machines/$machine/files";
const MOST_ENTRIES = 5000;
const ICONS = { directory: FileDirectoryFillIcon, symlink: FileSymlinkFileIcon, file: FileIcon, other: FileIcon };

const inside = (directory: string, name: string) => `${directory.replace(/\/$/, "")}/${name}`;

function Trail({ path }: { path: string }) {
  const names = path.split("/").filter(Boolean);
  return (
    <nav className="trail mono" aria-label="Path">
      {["/", ...names].map((name, at) => (
        <Link key={at} from={HERE} to="." search={{ path: `/${names.slice(0, at).join("/")}` }}>
          {printable(name)}
        </Link>
      ))}
    </nav>
  );
}

function Add(props: { files: Files; path: string; onDone: () => Promise<unknown> }) {
  const { files, path, onDone } = props;
  const picker = useRef<HTMLInputElement>(null);
  async function send(chosen: File[]) {
    async function run() {
      for (const file of chosen) await upload(files, inside(path, file.name), file);
      tell(`Uploaded ${count(chosen.length, "file")}`);
      await onDone();
    }
    // Not from the listing, which lacks what an agent has written since.
    const replaced: string[] = [];
    for (const { name } of chosen) if (await isTaken(files, inside(path, name))) replaced.push(name);
    if (replaced.length === 0) return run();
    confirm({ title: "Replace what is there?", consequence: replaced.join(", "), verb: "Replace", run });
  }
  const newFolder = (
    <FormDialog
      title="New folder"
      verb="Create"
      submit={({ text }) => files.mkdir(inside(path, text("name") ?? "")).then(onDone)}
    >
      <Field label="Name" name="name" required />
    </FormDialog>
  );
  return (
    <>
      <Button icon={PlusIcon} needs="operate" run={() => openDialog(newFolder)}>
        Folder
      </Button>
      <Button icon={UploadIcon} needs="operate" run={() => picker.current?.click()}>
        Upload
      </Button>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          const chosen = [...(target.files ?? [])];
          void perform(() => send(chosen));
          target.value = "";
        }}
      />
    </>
  );
}

function Directory({ path, file }: { path: string; file: string | undefined }) {
  const { id, files } = useMachine();
  const navigate = useNavigate({ from: HERE });
  const [filter, setFilter] = useState("");
  const listing = useOnce(["files", id, path], (call) => first(MOST_ENTRIES, files.list(path, call)));

  async function open(entry: FileInfo) {
    const target = inside(path, entry.name);
    const { type } = entry.type === "symlink" ? await files.stat(target, { follow: true }) : entry;
    await navigate({ search: type === "directory" ? { path: target } : { path, file: target } });
  }
  const columns: Column<FileInfo>[] = [
    {
      title: "Name",
      cell(entry) {
        const Glyph = ICONS[entry.type];
        const isOpen = inside(path, entry.name) === file;
        return (
          <button
            type="button"
            className="opens row plain"
            aria-current={isOpen}
            onClick={() => void perform(() => open(entry))}
          >
            <Glyph size={14} className={entry.type === "directory" ? "accent" : "muted"} />
            <Line text={entry.target ? `${entry.name} → ${entry.target}` : entry.name} />
          </button>
        );
      },
    },
    { title: "Size", width: 84, right: true, cell: ({ type, size }) => type === "file" && formatSize(size) },
    { title: "Changed", width: 90, right: true, minor: true, cell: ({ modifiedAt }) => <Ago time={modifiedAt} /> },
  ];
  const isFolder = ({ type }: FileInfo) => Number(type === "directory");

  return (
    <>
      <div className="row between wrap">
        <Trail path={path} />
        <div className="row">
          <Filter label="Filter" value={filter} onChange={setFilter} />
          <Add files={files} path={path} onDone={listing.refetch} />
          <Button icon={SyncIcon} label="List again" run={() => listing.refetch()} />
        </div>
      </div>
      <div className="explorer">
        <Card>
          <Loaded query={listing}>
            {(entries) => (
              <Table
                rows={entries.filter(({ name }) => matches(filter, name)).sort((a, b) => isFolder(b) - isFolder(a))}
                columns={columns}
                id={({ name }) => name}
                empty={<p className="note">{filter ? "No name matches." : "This folder is empty."}</p>}
              />
            )}
          </Loaded>
          {listing.data?.length === MOST_ENTRIES && <p className="note">Only the first {MOST_ENTRIES} are listed.</p>}
        </Card>
        {file ? (
          <Viewer
            key={file}
            path={file}
            onDeleted={() => navigate({ search: { path } }).then(() => listing.refetch())}
          />
        ) : (
          <Card>
            <Empty icon={FileIcon} title="No file is open">
              Choose one to read or download it.
            </Empty>
          </Card>
        )}
      </div>
    </>
  );
}

export function FilesTab() {
  const { path = "/root", file } = useSearch({ from: HERE });
  return (
    <WhenRunning to="see its files" stays>
      <Directory key={path} path={path} file={file} />
    </WhenRunning>
  );
}
