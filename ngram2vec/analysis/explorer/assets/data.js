// Decodes the data elements that page.py writes. A matrix is a flat array in row-major order.

const ARRAY_TYPES = { int8: Int8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };

/** The tables by name. Word ids below `countWords()` have data; higher ids have only a label. */
export const tables = {};

export async function loadTables() {
  const elements = [...document.querySelectorAll("script[data-table]")];
  const contents = await Promise.all(elements.map((element) => decompressBase64(element.textContent)));
  for (const [index, element] of elements.entries()) {
    const { table, column, type } = element.dataset;
    if (column) tables[table][column] = interleavePlanes(contents[index], ARRAY_TYPES[type]);
    else tables[table] = JSON.parse(new TextDecoder().decode(contents[index]));
    element.remove();
  }
}

async function decompressBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Returns the array whose elements have their first bytes at the start of `planes`, then their second, and so on. */
function interleavePlanes(planes, ArrayType) {
  const size = ArrayType.BYTES_PER_ELEMENT;
  if (size === 1) return new ArrayType(planes.buffer);
  const count = planes.length / size;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < size; plane++) {
    for (let index = 0; index < count; index++) bytes[index * size + plane] = planes[plane * count + index];
  }
  return new ArrayType(bytes.buffer);
}

export function countWords() {
  return tables.words.count.length;
}

/** Returns the label of a word for display, with spaces between the tokens of an n-gram. */
export function getLabel(id) {
  return tables.words.labels[id].replaceAll("@$", " ");
}

/** Returns row `index` of `matrix`, which has `rowCount` rows. */
export function getRow(matrix, index, rowCount) {
  const width = matrix.length / rowCount;
  return matrix.subarray(index * width, (index + 1) * width);
}

/** Returns an object for each entry in the row of word `id`, with a property for each matrix of `table`. */
export function getEntries(table, id) {
  const rows = Object.entries(table)
    .filter(([, matrix]) => ArrayBuffer.isView(matrix))
    .map(([name, matrix]) => [name, getRow(matrix, id, countWords())]);
  const entries = Array.from(rows[0][1], (_, index) =>
    Object.fromEntries(rows.map(([name, row]) => [name, row[index]])),
  );
  return entries.filter((entry) => entry.id !== -1);
}

export function listIndices(count) {
  return Array.from({ length: count }, (_, index) => index);
}
