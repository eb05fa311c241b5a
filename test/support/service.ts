import { afterAll, beforeAll } from 'vitest';

/** A server for the tests of a file. The function gives it once it has started. */
export function useService<Service extends { stop(): unknown }>(start: () => Promise<Service>) {
  let service: Service;
  beforeAll(async () => {
    service = await start();
  });
  afterAll(() => service?.stop());
  return () => service;
}
