import { MoonIcon, QuestionIcon, SearchIcon, SignOutIcon, SunIcon } from "@primer/octicons-react";
import { Link } from "@tanstack/react-router";
import { Fragment } from "react";
import { useIdentity, useProjects } from "../api/queries.ts";
import { chooseProject, signOut } from "../api/session.ts";
import { useInboxCount } from "../inbox/count.ts";
import { Button } from "../ui/button.tsx";
import { openPalette } from "./palette.tsx";
import { useSections } from "./sections.ts";
import { COMMAND_KEY, openShortcuts } from "./shortcuts.tsx";
import { isDark, switchTheme } from "./theme.ts";

export const Logo = () => <img src="/console/assets/icon.svg" alt="" width={22} height={22} />;

function ProjectChoice({ current }: { current: string }) {
  const projects = useProjects().data ?? [];
  if (projects.length < 2) return <span className="muted clip">{current}</span>;
  return (
    <select aria-label="Project" value={current} onChange={({ target }) => chooseProject(target.value)}>
      {projects.map(({ name }) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

const ACCESS = { read: "Read only", operate: "Can operate", admin: "Admin" };

export function Sidebar() {
  const me = useIdentity().data;
  const sections = useSections();
  const waiting = useInboxCount();
  const dark = isDark.use();
  return (
    <aside className="sidebar">
      <div className="brand">
        <Logo />
        <b>Berth</b>
        <span className="faint">/</span>
        {me && <ProjectChoice current={me.project} />}
      </div>
      <button type="button" className="search" aria-label="Search and commands" onClick={openPalette}>
        <SearchIcon size={14} /> <span>Search</span> <kbd>{COMMAND_KEY} K</kbd>
      </button>
      <nav aria-label="Sections">
        {sections.map(({ group, to, label, icon: Glyph }, at) => (
          <Fragment key={to}>
            {group && group !== sections[at - 1]?.group && <p>{group}</p>}
            <Link to={to} title={label}>
              <Glyph /> <span>{label}</span>
              {to === "/inbox" && waiting > 0 && <b className="count">{waiting}</b>}
            </Link>
          </Fragment>
        ))}
      </nav>
      <footer>
        <span className="muted small clip" title={`Berth ${me?.version}`}>
          {me && (me.operator && me.scope === "admin" ? "Operator" : ACCESS[me.scope])}
        </span>
        <Button look="quiet" icon={QuestionIcon} label="Keyboard shortcuts" run={openShortcuts} />
        <Button look="quiet" icon={dark ? SunIcon : MoonIcon} label="Switch theme" run={switchTheme} />
        <Button look="quiet" icon={SignOutIcon} label="Sign out" run={signOut} />
      </footer>
    </aside>
  );
}
