import { fetchJson, pause } from "../api";

export interface Upload {
  id: number;
  state: "receiving" | "reading" | "analysing" | "open" | "failed" | "cancelled";
  done_bytes: number;
  all_bytes: number;
  piece_bytes: number;
  profile: string | null;
  error: string | null;
}

const POLL_MS = 100;
const MAX_FILES = 4096;

/** A request whose body cannot be read fails as if the server were gone. */
async function checkReadable(file: File) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(
      `The browser cannot read ${file.name}. If it is a folder, choose the files in it, or name it to \`gputap view\`.`,
    );
  }
}

/** Sends the files, waits for their import, and gives the new profile's id. */
export async function uploadTraces(
  files: File[],
  signal: AbortSignal,
  onProgress: (upload: Upload) => void,
): Promise<string> {
  if (files.length > MAX_FILES)
    throw new Error(`The page takes ${MAX_FILES} files at once. Name their folder to \`gputap view\`.`);
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  let upload = await fetchJson<Upload>("/uploads", { method: "POST", params: { bytes } });
  const path = `/uploads/${upload.id}`;
  try {
    for (const [number, file] of files.entries()) {
      await checkReadable(file);
      for (let offset = 0; offset < Math.max(file.size, 1); offset += upload.piece_bytes) {
        const body = file.slice(offset, offset + upload.piece_bytes);
        const params = { name: file.name, offset };
        upload = await fetchJson(`${path}/files/${number}`, { method: "PUT", params, body, signal });
        onProgress(upload);
      }
    }
    upload = await fetchJson(`${path}/import`, { method: "POST", signal });
    while (upload.profile === null) {
      if (upload.error !== null) throw new Error(upload.error);
      onProgress(upload);
      await pause(POLL_MS);
      upload = await fetchJson(path, { signal });
    }
    return upload.profile;
  } catch (error) {
    // The first failure is the one to tell of.
    fetchJson(path, { method: "DELETE" }).catch(() => {});
    throw error;
  }
}
