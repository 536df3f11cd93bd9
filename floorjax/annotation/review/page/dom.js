// Builders for the page's parts. Every text goes in through textContent or append, never as markup.

export const byId = id => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const keyCap = name => element("kbd", {}, name);

const KEY_NAMES = {" ": "Space", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc"};

// A button for a control, which is {text, run, key?, repeats?, disabled?}.
export function button(control, properties = {}, ...details) {
  const {key, text} = control;
  const cap = key ? [keyCap(KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key))] : [];
  return element("button", {
    disabled: Boolean(control.disabled),
    // Buttons take no focus, so that Enter and Space keep their meaning after a click.
    tabIndex: -1,
    onmousedown: event => event.preventDefault(),
    // The second half of a double-click would fall on a screen that nobody has seen yet.
    onclick: event => { if (event.detail < 2 || control.repeats) control.run(event); },
    ...properties,
  }, ...cap, element("span", {}, text, ...details));
}
