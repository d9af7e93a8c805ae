// Finding and making the page's elements. Text goes in as text, never as markup.

export const byId = <T extends HTMLElement>(id: string): T => document.getElementById(id) as T;

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}
