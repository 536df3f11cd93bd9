// The label that Enter would save. The page highlights this and nothing else, so what is shown is what is saved.

export class Draft {
  // `label` is one of the screen's labels, or null. `choice` is an option's ID, null for none, or undefined if open.
  constructor(screen, label, choice) {
    Object.assign(this, {screen, label, choice});
  }

  // The draft for a label that somebody gave. `passes_disagree` can be given, but is not on the list.
  static of(screen, {subtype, choice, text}) {
    const label = screen.labels.find(each => each.subtype === subtype) ?? {subtype, name: text};
    return new Draft(screen, label, label.takes_choice ? choice : undefined);
  }

  // A screen starts at its suggestion. A dispute is between people, so there it starts empty.
  static initial(screen) {
    const suggested = screen.suggestion && screen.mode !== "disputes";
    return suggested ? Draft.of(screen, screen.suggestion) : new Draft(screen, null, undefined);
  }

  withLabel(label) {
    return new Draft(this.screen, label, this.choice);
  }

  withChoice(choice) {
    return new Draft(this.screen, this.label, choice);
  }

  // The option below the chosen one for a step of 1, or above it for -1, going round the list's ends.
  nextChoice(step) {
    const ids = this.screen.options.map(option => option.id);
    const index = this.choice === undefined ? Math.min(step, 0) : (ids.indexOf(this.choice) + step) % ids.length;
    return ids.at(index);
  }

  get isInitial() {
    const {label, choice} = Draft.initial(this.screen);
    return this.label?.subtype === label?.subtype && this.choice === choice;
  }

  // What has to be done before it can be saved, or null.
  get missing() {
    if (!this.label) return "Choose a label";
    return this.label.takes_choice && this.choice === undefined ? `Choose the ${this.screen.choice_name}` : null;
  }

  get text() {
    const option = this.label.takes_choice && this.screen.options.find(each => each.id === this.choice);
    return option ? `${this.label.name}, ${option.name}` : this.label.name;
  }

  get fields() {
    return {subtype: this.label.subtype, choice: this.label.takes_choice ? this.choice : null};
  }
}
