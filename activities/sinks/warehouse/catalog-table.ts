import { PermanentError } from '../../../workflows/definition/errors.js';

export function catalogTable(..._options: unknown[]): never {
  throw new PermanentError('This connector is not built yet.');
}
