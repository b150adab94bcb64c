// A form generated from a JSON Schema, with a raw JSON editor as the fallback. The server does the validation.
import { h } from "./dom.js";
import { formatPreview } from "./format.js";
import { isNumber, isObject, parseJson, formatJson } from "../api/lossless_json.js";

/** @import { JsonObject } from "../api/types.js" */

/** Resolves local `$ref`s and nullable `anyOf`s in `schema`. @param {JsonObject} rootSchema @param {any} schema */
function resolveSchema(rootSchema, schema) {
  for (let depth = 0; isObject(schema) && depth < 8; ++depth) {
    const { $ref, anyOf, ...ownKeywords } = schema;
    const choices = anyOf?.filter((/** @type {JsonObject} */ choice) => choice.type !== "null");
    const refSegments = $ref?.startsWith("#/") ? $ref.split("/").slice(1) : undefined;
    const refTarget = refSegments?.reduce(
      (/** @type {JsonObject} */ parent, /** @type {string} */ key) => parent?.[key],
      rootSchema,
    );
    if (!refTarget && choices?.length !== 1) return ownKeywords;
    schema = { ...(refTarget ?? choices[0]), ...ownKeywords };
  }
  return {};
}

/** Infers a schema that is sufficient to edit `value`. @param {unknown} value @returns {JsonObject} */
export function inferSchema(value) {
  if (!isObject(value)) return value === null ? {} : { type: isNumber(value) ? "number" : typeof value };
  const properties = Object.fromEntries(Object.entries(value).map(([name, member]) => [name, inferSchema(member)]));
  return { type: "object", properties, required: Object.keys(value) };
}

class SchemaField {
  /** @param {string} name @param {JsonObject} schema @param {boolean} isRequired @param {unknown} value */
  constructor(name, schema, isRequired, value) {
    const types = [schema.type].flat().filter((type) => type !== "null");
    this.name = name;
    this.schema = schema;
    this.isRequired = isRequired;
    this.type = types.length === 1 ? types[0] : undefined;
    /** @type {unknown[] | undefined} */
    this.choices = schema.enum ?? (this.type === "boolean" ? [true, false] : undefined);
    this.isText = this.type === "string" && !this.choices;
    this.initialValue = value;
    // A textarea converts CR LF to LF, so `readValue` returns `initialValue` if the field was not edited.
    this.text =
      value === undefined ? "" : this.isText ? String(value ?? "").replace(/\r\n?/g, "\n") : formatJson(value);
    this.isDirty = false;
  }

  /** Returns the value, or undefined if the field is blank. */
  readValue() {
    if (!this.isDirty && this.initialValue !== undefined) return this.initialValue;
    if (this.isText) return this.text || (this.isRequired ? "" : undefined);
    try {
      return this.text.trim() ? parseJson(this.text) : undefined;
    } catch (error) {
      throw new Error(`${this.name} is not valid JSON: ${/** @type {Error} */ (error).message}`, { cause: error });
    }
  }

  render() {
    const { description, default: defaultValue } = this.schema;
    const props = {
      "aria-label": this.name,
      value: this.text,
      required: this.isRequired && (!this.isText || this.initialValue === undefined),
      placeholder: defaultValue === undefined ? undefined : formatPreview(defaultValue),
      oninput: (/** @type {{target: HTMLInputElement}} */ { target }) => {
        this.text = target.value;
        this.isDirty = true;
      },
    };
    const hint = [
      this.choices ? "" : this.isText ? "text" : this.isNumber ? this.type : "JSON",
      !this.isRequired && "optional",
    ];
    return h(
      "label.field",
      { key: this.name },
      h("span", {}, formatPreview(this.name), h("small", {}, hint.filter(Boolean).join(", "))),
      this.#renderControl(props),
      description && h("small", {}, description),
    );
  }

  get isNumber() {
    return this.type === "number" || this.type === "integer";
  }

  /** @param {JsonObject} props */
  #renderControl(props) {
    if (this.choices) {
      const formatChoice = (/** @type {unknown} */ choice) =>
        choice === true ? "Yes" : choice === false ? "No" : formatPreview(choice);
      const options = this.choices.map((choice) => h("option", { value: formatJson(choice) }, formatChoice(choice)));
      return h("select", props, h("option", { value: "" }, "Choose…"), options);
    }
    if (this.isNumber) return h("input", { ...props, inputmode: "decimal", autocomplete: "off" });
    const rows = Math.min(12, this.text.split("\n", 12).length);
    return this.isText
      ? h("textarea", { ...props, rows })
      : h("textarea.code", { ...props, rows, spellcheck: "false" });
  }
}

export class SchemaForm {
  /** @type {SchemaField[]} */ #fields = [];
  #hasFieldPerProperty = false;
  /** @type {Error | undefined} */ #error;

  /** @param {string} name @param {JsonObject} rootSchema @param {unknown} [value] @param {boolean} [isRequired] */
  constructor(name, rootSchema, value, isRequired = true) {
    this.name = name;
    this.isRequired = isRequired;
    this.rootSchema = rootSchema;
    this.schema = resolveSchema(rootSchema, rootSchema);
    this.#buildFields(value, Boolean(this.schema.properties));
  }

  /** @param {any} value @param {boolean} hasFieldPerProperty If false, one field holds all of `value`. */
  #buildFields(value, hasFieldPerProperty) {
    this.#hasFieldPerProperty = hasFieldPerProperty;
    if (!hasFieldPerProperty) {
      this.#fields = [new SchemaField(this.name, this.schema, this.isRequired, value)];
      return;
    }
    const initialValues = new Map(Object.entries(value ?? {}));
    const members = new Map(Object.entries(this.schema.properties));
    for (const name of initialValues.keys()) if (!members.has(name)) members.set(name, {});
    this.#fields = [...members].map(([name, member]) => {
      const schema = resolveSchema(this.rootSchema, member);
      // Edit a value as JSON if its type does not match the schema.
      const hasTypeMismatch =
        schema.type === "string" && initialValues.has(name) && typeof initialValues.get(name) !== "string";
      return new SchemaField(
        name,
        hasTypeMismatch ? {} : schema,
        Boolean(this.schema.required?.includes(name)),
        initialValues.get(name),
      );
    });
  }

  /** Throws if a field is not JSON, or is required and blank. @returns {unknown} */
  readValue() {
    // The native `required` check accepts whitespace.
    const blankField = this.#fields.find((field) => field.isRequired && field.readValue() === undefined);
    if (blankField) throw new Error(`${blankField.name} is blank.`);
    return this.#readDraft();
  }

  /** Like `readValue`, but omits blank fields. @returns {unknown} */
  #readDraft() {
    if (!this.#hasFieldPerProperty) return this.#fields[0].readValue();
    return Object.fromEntries(
      this.#fields.map((field) => [field.name, field.readValue()]).filter(([, value]) => value !== undefined),
    );
  }

  #toggleJsonMode() {
    try {
      const value = this.#readDraft() ?? {};
      if (!isObject(value)) throw new Error(`${this.name} must be an object.`);
      this.#buildFields(value, !this.#hasFieldPerProperty);
      this.#error = undefined;
    } catch (error) {
      this.#error = /** @type {Error} */ (error);
    }
  }

  render() {
    return h(
      "div.stack.fields",
      {},
      this.#fields.map((field) => field.render()),
      this.#error && h("small", { role: "alert" }, this.#error.message),
      this.schema.properties &&
        h(
          "button.link",
          { type: "button", onclick: () => this.#toggleJsonMode() },
          this.#hasFieldPerProperty ? "Edit as JSON" : "Edit as fields",
        ),
    );
  }
}
