import { shortcutGroups } from "../ui";
import { Dialog } from "./Dialog";

const KEY_CAPS: Record<string, string> = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  PageUp: "PgUp",
  PageDown: "PgDn",
  Escape: "Esc",
  " ": "Space",
};

/** The keys of what is on the page now. */
export function Help({ onClose }: { onClose: () => void }) {
  const groups = new Map<string, Map<string, string[]>>([["Everywhere", new Map()]]);
  for (const { title, shortcuts } of shortcutGroups) {
    const keysByLabel = groups.get(title) ?? new Map();
    for (const { label, keys } of shortcuts) keysByLabel.set(label, keys);
    groups.set(title, keysByLabel);
  }
  return (
    <Dialog title="Keys" onClose={onClose}>
      <div class="help">
        {[...groups].map(([title, keysByLabel]) => (
          <section key={title}>
            <h3>{title}</h3>
            {[...keysByLabel].map(([label, keys]) => (
              <div key={label}>
                <span>{label}</span>
                <span>
                  {keys.map((key) => (
                    <kbd key={key}>{KEY_CAPS[key] ?? key}</kbd>
                  ))}
                </span>
              </div>
            ))}
          </section>
        ))}
      </div>
    </Dialog>
  );
}
