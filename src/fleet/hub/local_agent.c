#include "fleet/hub/local_agent.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "fleet/link.h"

#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define LONGEST_PAUSE_S 60
#define PATIENCE_NS (2 * SECOND_NS)

struct local_agent {
    char name[HOST_NAME_MAX + 1], *url, *state, *token_setting;
    pid_t pid;
    int64_t started_ns;
    int pause_s;
    struct event *start, *child_ended;
};

static void start_later(struct local_agent *agent, const char *reason) {
    bool ran_well = clock_now_ns() - agent->started_ns > LONGEST_PAUSE_S * SECOND_NS;
    agent->pause_s = ran_well || !agent->pause_s ? 1 : MIN(2 * agent->pause_s, LONGEST_PAUSE_S);
    agent->pid = 0;
    log_line(
        "the agent of this host stopped (%s), and starts again in %d s; --no-local-agent does without it",
        reason, agent->pause_s);
    event_add(agent->start, &(struct timeval){.tv_sec = agent->pause_s});
}

static void start(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct local_agent *agent = context;
    char *const words[] = {"gputap",    "agent",   "--server",   agent->url, "--instance-id",
                           agent->name, "--state", agent->state, NULL};
    LIST(char *) settings = {0};
    *LIST_APPEND(&settings) = agent->token_setting;
    for (char **setting = environ; *setting; setting++)
        if (!text_starts_with(*setting, TOKEN_VARIABLE "="))
            *LIST_APPEND(&settings) = *setting;
    *LIST_APPEND(&settings) = NULL;
    pid_t server = getpid();
    agent->started_ns = clock_now_ns();
    /* posix_spawn cannot tie it to this process. Its own session keeps Ctrl-C from ending it before the
     * server. */
    agent->pid = fork();
    if (agent->pid == 0) {
        signal(SIGTERM, SIG_DFL);
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == server && setsid() >= 0 &&
            dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
            execve("/proc/self/exe", words, settings.items);
        _exit(EXIT_FAILURE);
    }
    if (agent->pid < 0)
        start_later(agent, strerror(errno));
    free(settings.items);
}

static void see_if_ended(evutil_socket_t number, short what, void *context) {
    (void)number, (void)what;
    struct local_agent *agent = context;
    int status;
    if (agent->pid && waitpid(agent->pid, &status, WNOHANG) > 0)
        start_later(agent, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above");
}

struct local_agent *local_agent_open(struct fleet *fleet, const char *server_url, struct error *err) {
    struct local_agent *agent = must_calloc(1, sizeof *agent);
    struct secret token;
    gethostname(agent->name, sizeof agent->name);
    if (access_make_own_token(fleet, (struct grant){ROLE_AGENT, .name = agent->name}, &token, err) < 0) {
        error_set(err,
                  "the name of this host, '%s', cannot be an instance id; give --no-local-agent, and run "
                  "`gputap agent --instance-id ID`",
                  agent->name);
        free(agent);
        return NULL;
    }
    agent->url = must_strdup(server_url);
    agent->state = must_format("%s/agent", fleet->options.state);
    agent->token_setting = must_format(TOKEN_VARIABLE "=%s", token.text);
    agent->start = evtimer_new(fleet->events, start, agent);
    agent->child_ended = evsignal_new(fleet->events, SIGCHLD, see_if_ended, agent);
    event_add(agent->child_ended, NULL);
    event_active(agent->start, 0, 0);
    return agent;
}

void local_agent_close(struct local_agent *agent) {
    if (!agent)
        return;
    event_free(agent->start);
    event_free(agent->child_ended);
    if (agent->pid) {
        kill(agent->pid, SIGTERM);
        int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
        while (waitpid(agent->pid, NULL, WNOHANG) == 0 && clock_now_ns() < deadline_ns)
            clock_sleep_ns(2 * MILLISECOND_NS);
    }
    free(agent->url);
    free(agent->state);
    free(agent->token_setting);
    free(agent);
}
