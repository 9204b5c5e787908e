import { SearchIcon } from "@primer/octicons-react";
import { type InputHTMLAttributes, type ReactNode, useId } from "react";

interface Labelled {
  label: string;
  help?: string;
}

function Labelled({ label, help, control }: Labelled & { control: (id: string) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control(id)}
      {help && <p className="muted small">{help}</p>}
    </div>
  );
}

export function Field({ label, help, ...input }: Labelled & InputHTMLAttributes<HTMLInputElement>) {
  const control = (id: string) => <input id={id} autoComplete="off" spellCheck={false} {...input} />;
  return <Labelled label={label} help={help} control={control} />;
}

export function Select(props: Labelled & { name: string; options: [value: string, text: string][]; first?: string }) {
  const control = (id: string) => (
    <select id={id} name={props.name} defaultValue={props.first}>
      {props.options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  return <Labelled label={props.label} help={props.help} control={control} />;
}

export function Check({ label, help, ...input }: Labelled & InputHTMLAttributes<HTMLInputElement>) {
  return (
    <label className="check">
      <input type="checkbox" {...input} />
      <span>
        {label} {help && <span className="muted">{help}</span>}
      </span>
    </label>
  );
}

/** The key `/` goes to it. */
export function Filter({ label, value, onChange }: { label: string; value: string; onChange: (text: string) => void }) {
  return (
    <div className="filter">
      <SearchIcon size={14} />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={({ target }) => onChange(target.value)}
      />
      <kbd>/</kbd>
    </div>
  );
}

export const matches = (filter: string, ...texts: (string | null)[]): boolean =>
  filter
    .toLowerCase()
    .split(" ")
    .every((word) => texts.some((text) => text?.toLowerCase().includes(word)));

export function Choice<Value extends string>(props: {
  label: string;
  options: readonly Value[];
  value: Value;
  onChange: (value: Value) => void;
}) {
  return (
    <div className="choice" role="group" aria-label={props.label}>
      {props.options.map((option) => (
        <button key={option} type="button" aria-pressed={option === props.value} onClick={() => props.onChange(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}
