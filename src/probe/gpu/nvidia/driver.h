#pragma once

/* libcuda, as the job has loaded it. */

#include "wire/session.h"

bool driver_is_loaded(void);
bool driver_install_gate(char *why);
bool driver_is_initialised(void);
/* The newest CUDA that the driver can run: 12, 13. */
int driver_cuda_major(void);
void driver_describe_devices(struct session_device *devices);
void driver_sync_experiment(void);
void driver_check_slots(const char *when);
