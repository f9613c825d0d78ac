#pragma once

/* The sections of the text report, in their order. */

#include "analyze/overview.h"
#include "report/page.h"

/* headline.c */
void print_headline(const struct page *page, const struct overview *overview);

/* headline_stalls.c */
void tell_short_span(const struct page *page, const struct overview *overview);
void tell_stalls(const struct page *page, const struct overview *overview);
/* Says nothing if the main thread mostly ran. */
void tell_main_thread_wait(const struct page *page, const struct overview *overview,
                           const struct analysis *analysis);

/* text_job.c */
void print_warnings(const struct page *page, const struct manifest *manifest);
void print_processes(const struct page *page, const struct overview *overview);
void print_cards(const struct page *page, const struct overview *overview);
void print_process_title(const struct page *page, const struct example *example);

/* memory/text.c */
void print_memory_of_processes(const struct page *page, const struct overview *overview);

/* text_cluster.c */
void tell_collectives(const struct page *page, const struct overview *overview);
void print_collectives(const struct page *page, const struct overview *overview);

/* text_steps.c */
void tell_steps(const struct page *page, const struct overview *overview);
void print_steps(const struct page *page, const struct analysis *analysis);

/* text_traits.c */
void print_families(const struct page *page, const struct analysis *analysis);

/* text_gpu.c */
void print_gpu_time(const struct page *page, const struct analysis *analysis);
void print_kernels(const struct page *page, const struct analysis *analysis);
void print_transfers(const struct page *page, const struct analysis *analysis);
void print_api_calls(const struct page *page, const struct analysis *analysis);

/* text_python.c */
void print_python(const struct page *page, const struct analysis *analysis);

/* text_origins.c */
/* For a trace without GPU work. */
void tell_host_time(const struct page *page, const struct overview *overview);
void print_origins(const struct page *page, const struct analysis *analysis);
void print_traced_python(const struct page *page, const struct analysis *analysis);

/* text_idle.c */
void tell_idle(const struct page *page, const struct overview *overview);
void print_idle(const struct page *page, const struct analysis *analysis);

/* text_capture.c */
void tell_budget(const struct page *page, const struct overview *overview);
void print_bursts(const struct page *page, const struct overview *overview);
void print_sources(const struct page *page, const struct overview *overview);
void print_cost(const struct page *page, const struct overview *overview);
