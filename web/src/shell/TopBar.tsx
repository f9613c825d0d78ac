import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon, navigate, switchTheme, useKeys, usePalette } from "../ui";
import { Help } from "./Help";

export interface Tab {
  title: string;
  href: string;
  isCurrent: boolean;
}

interface TopBarProps {
  subject?: ComponentChildren;
  tabs: Tab[];
  children?: ComponentChildren;
}

export const Brand = () => (
  <span class="brand">
    <Icon name="timeline" />
    gputap
  </span>
);

/** The top of every page, with the keys that work everywhere. */
export function TopBar({ subject, tabs, children }: TopBarProps) {
  const [isHelping, setHelping] = useState(false);
  const isDark = usePalette().theme === "dark";
  const search = () => document.querySelector<HTMLInputElement>("main input[type=search]")?.focus();
  useKeys("Everywhere", [
    ...tabs.map(({ title, href }, at) => ({ keys: [`${at + 1}`], label: title, run: () => navigate(href) })),
    { keys: ["/"], label: "Search", run: search },
    { keys: ["t"], label: "Light or dark", run: switchTheme },
    { keys: ["?"], label: "These keys", run: () => setHelping(true) },
  ]);
  return (
    <header class="top">
      <Brand />
      {subject}
      <nav class="tabs" aria-label="Views">
        {tabs.map(({ title, href, isCurrent }) => (
          <a key={title} href={href} aria-current={isCurrent ? "page" : undefined}>
            {title}
          </a>
        ))}
      </nav>
      <div class="top-end">
        {children}
        <button
          type="button"
          class="quiet"
          title={isDark ? "Light theme" : "Dark theme"}
          onClick={switchTheme}
        >
          <Icon name={isDark ? "sun" : "moon"} />
        </button>
        <button type="button" class="quiet" title="Keys" onClick={() => setHelping(true)}>
          <Icon name="keys" />
        </button>
      </div>
      {isHelping && <Help onClose={() => setHelping(false)} />}
    </header>
  );
}
