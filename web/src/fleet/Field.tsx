import { useParam } from "../ui";

interface FieldProps {
  label: string;
  name: string; // in the URL
  placeholder?: string; // what holds while it is empty, or an example
  number?: { min: number; step?: "any" };
  isWide?: boolean;
}

export function Field({ label, name, placeholder, number, isWide }: FieldProps) {
  const [value, setValue] = useParam(name);
  return (
    <label class={isWide ? "field wide" : "field"}>
      {label}
      <input
        {...(number ? { type: "number", ...number } : { type: "text" })}
        placeholder={placeholder}
        autocomplete="off"
        spellcheck={false}
        value={value ?? ""}
        onInput={(event) => setValue(event.currentTarget.value)}
      />
    </label>
  );
}
