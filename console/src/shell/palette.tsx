import {
  ArrowRightIcon,
  MoonIcon,
  PlusIcon,
  SearchIcon,
  ServerIcon,
  SignOutIcon,
  TasklistIcon,
} from "@primer/octicons-react";
import { useNavigate, useParams } from "@tanstack/react-router";
import { type KeyboardEvent, useState } from "react";
import { useCan, useMachines, useTasks } from "../api/queries.ts";
import { signOut } from "../api/session.ts";
import { printable } from "../format.ts";
import { actionsOn } from "../machines/actions.tsx";
import { openCreate } from "../machines/create.tsx";
import { type Action, perform } from "../ui/button.tsx";
import { closeDialog, Dialog, openDialog } from "../ui/dialog.tsx";
import { matches } from "../ui/fields.tsx";
import { MACHINE_TABS, useSections } from "./sections.ts";
import { switchTheme } from "./theme.ts";

const MOST_SHOWN = 40;

type Entry = Action & { about: string };

function useEntries(): Entry[] {
  const navigate = useNavigate();
  const canOperate = useCan("operate");
  const machines = useMachines().data ?? [];
  const tasks = useTasks().data ?? [];
  const open = useParams({ strict: false }).machine;
  const here = machines.filter(({ id, name }) => open === id || open === name);
  return [
    ...here.flatMap((machine) =>
      [
        ...MACHINE_TABS.map(({ to, label }) => ({
          label,
          icon: ArrowRightIcon,
          run: () => navigate({ to, params: { machine: machine.id } }),
        })),
        ...(canOperate ? actionsOn(machine) : []),
      ].map((action) => ({ ...action, about: machine.name })),
    ),
    ...(canOperate ? [{ label: "New machine", icon: PlusIcon, about: "Action", run: () => openCreate() }] : []),
    ...machines.map(({ id, name, state }) => ({
      label: name,
      icon: ServerIcon,
      about: `Machine, ${state}`,
      run: () => navigate({ to: "/machines/$machine", params: { machine: id } }),
    })),
    ...useSections().map(({ to, label, icon }) => ({ label, icon, about: "Page", run: () => navigate({ to }) })),
    ...tasks.flatMap(({ id, prompt }) => {
      const run = () => navigate({ to: "/tasks/$task", params: { task: id } });
      return prompt ? { label: prompt, icon: TasklistIcon, about: "Task", run } : [];
    }),
    { label: "Switch theme", icon: MoonIcon, about: "Action", run: switchTheme },
    { label: "Sign out", icon: SignOutIcon, about: "Action", run: signOut },
  ];
}

function keepInView(item: HTMLElement | null): void {
  item?.scrollIntoView({ block: "nearest" });
}

function Palette() {
  const [{ text, at }, setState] = useState({ text: "", at: 0 });
  const leads = ({ label }: Entry) => Number(label.toLowerCase().startsWith(text.toLowerCase()));
  const found = useEntries()
    .filter(({ label, about }) => matches(text, label, about))
    .sort((a, b) => leads(b) - leads(a))
    .slice(0, MOST_SHOWN);

  function choose(entry: Entry | undefined) {
    if (!entry) return;
    closeDialog();
    void perform(entry.run);
  }
  function onKey(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setState({ text, at: (at + step + found.length) % found.length || 0 });
    else if (event.key === "Enter") choose(found[at]);
    else return;
    event.preventDefault();
  }

  return (
    <Dialog label="Search and commands" kind="palette">
      <header>
        <SearchIcon />
        <input
          role="combobox"
          aria-label="Search"
          aria-expanded="true"
          aria-controls="entries"
          aria-activedescendant={`entry-${at}`}
          placeholder="Go to a machine, a task or a page, or run a command"
          value={text}
          onChange={({ target }) => setState({ text: target.value, at: 0 })}
          onKeyDown={onKey}
        />
        <button type="button" aria-label="Close" onClick={closeDialog}>
          <kbd>Esc</kbd>
        </button>
      </header>
      <ul id="entries" role="listbox" aria-label="Results">
        {found.map(({ icon: Glyph, label, about }, index) => (
          <li
            key={index}
            id={`entry-${index}`}
            role="option"
            aria-selected={index === at}
            ref={index === at ? keepInView : undefined}
            onPointerMove={() => setState({ text, at: index })}
            onClick={() => choose(found[index])}
          >
            {Glyph && <Glyph size={14} />} <bdi className="clip">{printable(label)}</bdi>
            <span className="muted small">{about}</span>
          </li>
        ))}
      </ul>
      {found.length === 0 && <p className="note">Nothing matches. Try a machine's name, or “new”.</p>}
    </Dialog>
  );
}

export const openPalette = (): void => openDialog(<Palette />);
