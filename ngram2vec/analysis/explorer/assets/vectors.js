// The computations on vectors: the neighbours of a sum, and the projection onto an axis.

import { countWords, getRow, tables } from "./data.js";

const MIN_DIRECTION_NORM = 1e-5;
let inverseNorms;

export function computeNorms() {
  const { dim, vectors } = tables.space;
  inverseNorms = new Float32Array(countWords());
  for (let id = 0; id < inverseNorms.length; id++) {
    let sum = 0;
    for (let index = id * dim; index < (id + 1) * dim; index++) sum += vectors[index] * vectors[index];
    inverseNorms[id] = 1 / Math.sqrt(sum);
  }
}

/** Returns each word's cosine with the weighted sum of the unit vectors of `terms`, or null if that sum is zero. */
export function computeCosines(terms) {
  const { dim, vectors } = tables.space;
  const direction = new Float64Array(dim);
  for (const { id, weight } of terms) {
    for (const [index, value] of getRow(vectors, id, countWords()).entries()) {
      direction[index] += weight * value * inverseNorms[id];
    }
  }
  const norm = Math.hypot(...direction);
  if (norm < MIN_DIRECTION_NORM) return null;
  const cosines = new Float32Array(countWords());
  for (let id = 0; id < cosines.length; id++) {
    const start = id * dim;
    let sum = 0;
    for (let index = 0; index < dim; index++) sum += vectors[start + index] * direction[index];
    cosines[id] = (sum * inverseNorms[id]) / norm;
  }
  return cosines;
}

/** Returns the ids of the `count` highest values of `sign * scores`, in descending order, without `excludedIds`. */
export function findTopIds(scores, count, excludedIds, sign = 1) {
  const ids = [];
  for (let id = 0; id < scores.length; id++) {
    let rank = ids.length;
    while (rank > 0 && sign * scores[id] > sign * scores[ids[rank - 1]]) rank--;
    if (rank < count && !excludedIds.includes(id)) {
      ids.splice(rank, 0, id);
      ids.length = Math.min(ids.length, count);
    }
  }
  return ids;
}
