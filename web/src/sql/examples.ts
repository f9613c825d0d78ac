export const EXAMPLES: Record<string, string> = {
  "Kernels by time": `SELECT name, count(*) AS runs, sum(duration_ns) AS total_ns,
       quantile_disc(duration_ns, 0.99) AS p99_ns
FROM kernels GROUP BY name ORDER BY total_ns DESC`,
  "Longest kernels": `SELECT name, process, stream, start_ns, duration_ns
FROM kernels ORDER BY duration_ns DESC LIMIT 100`,
  "Longest GPU gaps": `SELECT cause, operator, file, line, process, start_ns, duration_ns
FROM gaps ORDER BY duration_ns DESC LIMIT 100`,
  "Idle time by rank": `SELECT rank, host, device, round(100 * idle_ns / span_ns, 1) AS idle_percent, exposed_comm_ns
FROM gpu_time JOIN processes USING (process) ORDER BY idle_percent DESC`,
  "Operators by shape": `SELECT o.name, o.args ->> 'Input Dims' AS shapes, sum(k.duration_ns) AS gpu_ns
FROM operators o JOIN kernels k USING (process, external_id)
GROUP BY ALL ORDER BY gpu_ns DESC`,
  "Speed of copies": `SELECT name, sum(bytes) AS all_bytes, round(sum(bytes) / sum(duration_ns), 1) AS gb_per_second
FROM copies WHERE kind = 'memcpy' GROUP BY name`,
  "Python lines that wait": `SELECT function, file, line, sum(weight_ns) AS waiting_ns
FROM samples WHERE NOT on_cpu GROUP BY ALL ORDER BY waiting_ns DESC`,
};
