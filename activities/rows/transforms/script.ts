import { PermanentError } from '../../../workflows/definition/errors.js';

export function scriptTransform(_options: unknown, _files: unknown): never {
  throw new PermanentError('The script transform is not built yet.');
}
