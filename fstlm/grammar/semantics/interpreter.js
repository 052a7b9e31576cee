// SISR's rule variables, over the steps of one derivation:
//   {scope, start, stop}   enter a rule of that file, which matches those words
//   {script}               run a tag of the innermost rule
//   {name, value}          leave it; its caller knows it as rules[name]. Only a built-in grammar has a value
// The result is a function from JSON to JSON. With no arguments, it gives the number of the step that failed.
(() => {
  const { parse, stringify } = JSON;
  // A generator keeps one application of a rule alive between its tags, and eval declares their variables
  // in it. `new Function` hides this file's variables, and wraps the header's around it.
  const application = "return function* (rules, meta) { var out = {}; for (;;) eval(yield out); }";
  const withMethods = (methods) => Object.create(Object.assign(Object.create(null), methods));
  let running = 0;

  function enter(scope, text) {
    const rule = { own: Object.freeze({ text }), hasRunTag: false, latest: undefined };
    rule.rules = withMethods({ latest: () => rule.latest?.value });
    rule.meta = withMethods({ latest: () => rule.latest?.own, current: () => rule.own });
    rule.tags = scope(rule.rules, rule.meta);
    rule.value = rule.tags.next().value;
    return rule;
  }

  function leave(rule, step, caller) {
    if ("value" in step) rule.value = step.value;
    else if (!rule.hasRunTag) rule.value = rule.latest ? rule.latest.value : rule.own.text;
    caller.latest = { value: rule.value, own: rule.own };
    if (step.name !== null) {
      caller.rules[step.name] = rule.value;
      caller.meta[step.name] = rule.own;
    }
  }

  function asJson(value, settings) {
    const depths = new Map();
    const json = stringify(value, function (key, part) {
      const depth = (depths.get(this) ?? 0) + 1;
      if (depth > settings.value_depth) throw new RangeError(`its value is nested over ${depth - 1} deep`);
      if (typeof part === "object") depths.set(part, depth);
      return part;
    });
    if (json?.length > settings.value_characters)
      throw new RangeError(`its value has over ${settings.value_characters} characters`);
    return json ?? "null";
  }

  return (settingsJson, requestJson) => {
    if (settingsJson === undefined) return running;
    const settings = parse(settingsJson);
    const { text, steps } = parse(requestJson);
    const words = text.split(" ");
    const scopes = [];
    const open = [{ rules: {}, meta: {} }];
    for (let number = 0; number < steps.length; number++) {
      const step = steps[(running = number)];
      const rule = open[open.length - 1];
      if ("scope" in step) {
        scopes[step.scope] ??= new Function(`;${settings.headers[step.scope]}\n;${application}`)();
        open.push(enter(scopes[step.scope], words.slice(step.start, step.stop).join(" ")));
      } else if ("script" in step) {
        rule.value = rule.tags.next(step.script).value;
        rule.hasRunTag = true;
      } else {
        leave(open.pop(), step, open[open.length - 1]);
      }
    }
    return asJson(open[0].latest.value, settings);
  };
})();
