#include "base/secrets.h"

#include "base/cleanup.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* Keys of the known shapes, in pieces, so that no scanner takes this file for a leak. */
#define HUB_KEY \
    "hf_"       \
    "abcdefghijklmnopqrstuvwxyzABCDEFGH"
#define API_KEY \
    "sk-"       \
    "proj-abcdefghij0123456789"
#define CLOUD_KEY \
    "AKIA"        \
    "ABCDEFGHIJ012345"

/* Here a | ends an argument. */
static char *hide_in_command(struct secrets *secrets, const char *command) {
    AUTO_FREE char *words = must_strdup(command);
    for (char *bar = words; (bar = strchr(bar, '|')); bar++)
        *bar = '\0';
    return secrets_hide_in_command(secrets, words, strlen(command));
}

static void expect_command(const char *command, const char *expected) {
    AUTO(secrets_free) struct secrets secrets = {0};
    AUTO_FREE char *shown = hide_in_command(&secrets, command);
    assert_string_equal(shown, expected);
}

static void secrets_of_a_command_are_hidden(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"run|--token=x|--lr|3", "run --token=*** --lr 3"},
        {"run|--api-key|two words|--lr|3", "run --api-key *** --lr 3"},
        {"run|--password=it's \"odd\"|next", "run --password=*** next"},
        {"run|--password|-dash", "run --password ***"},
        {"env|PASSWORD=x|PGPASSWORD=y|HF_TOKEN=z|run", "env PASSWORD=*** PGPASSWORD=*** HF_TOKEN=*** run"},
        {"run|+wandb.apiKey=x|-Ddb.pass=y", "run +wandb.apiKey=*** -Ddb.pass=***"},
        {"run|--env=AWS_SECRET_ACCESS_KEY=a/b+c", "run --env=AWS_SECRET_ACCESS_KEY=***"},
        {"run|HF_TOKEN_WRITE=a1b2c3d4e5f6g7|API_KEY_2=x", "run HF_TOKEN_WRITE=*** API_KEY_2=***"},
        {"run|--db|postgres://me:p@ss@db:5432/x?a=b@c", "run --db postgres://***@db:5432/x?a=b@c"},
        {"run|s3://id:a/b@bucket/x|https://abc@host/r.git", "run s3://***@bucket/x https://***@host/r.git"},
        {"run|https://h/m.bin?se=1&sig=abc", "run https://h/m.bin?se=1&sig=***"},
        {"run|" HUB_KEY "|--x=" API_KEY "|/a/" CLOUD_KEY "/b", "run *** --x=*** /a/***/b"},
        {"run|{\"api_key\": \"a \\\" b\", \"lr\": 3}", "run {\"api_key\": \"***\", \"lr\": 3}"},
        {"run|{\"token\":12345,\"lr\":3}", "run {\"token\":***,\"lr\":3}"},
        {"run|{\"secrets\": {\"a\": \"}\", \"b\": [1]}, \"lr\": 3}", "run {\"secrets\": ***, \"lr\": 3}"},
        {"sh|-c|run \"{\\\"token\\\": \\\"a b\\\"}\" x", "sh -c run \"{\\\"token\\\": \\\"***\\\"}\" x"},
        {"sh|-c|PASSWORD='a b' run --token x --lr 3", "sh -c PASSWORD='***' run --token *** --lr 3"},
        {"sh|-lc|TOKEN=a\\ b run --api-key \\\n  x y", "sh -lc TOKEN=*** run --api-key \\\n  *** y"},
        {"sh|-c|wandb login 0123456789abcdef0123 && run", "sh -c wandb login *** && run"},
        {"python|-c|login(token='x'); e[\"API_KEY\"] = b\"y\"",
         "python -c login(token='***'); e[\"API_KEY\"] = b\"***\""},
        {"python|-c|run(['a', '--token', 'x'])", "python -c run(['a', '--token', '***'])"},
        {"curl|-H|Authorization: Bearer x|-u|me:y", "curl -H Authorization: *** -u ***"},
        {"sh|-c|curl -H 'Authorization: Basic x' h", "sh -c curl -H 'Authorization: Basic *** h"},
        {"run|--token|said-twice|--out|/tmp/said-twice/a", "run --token *** --out /tmp/***/a"},
        {"worker --token x --lr 3|||", "worker --token *** --lr 3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_command(cases[i][0], cases[i][1]);
}

static void other_arguments_stay_readable(void **state) {
    (void)state;
    static const char *const cases[] = {
        "run|--max-tokens|512|--max_new_tokens=64|--tokenizer|meta-llama/Llama-3.1-8B|--tokenizer-mode|auto",
        "run|--eos-token|</s>|--pad_token=<pad>|--token-dropout|0.1|--num-key-value-heads|8|--sort-key|name",
        "run|--token-file|/run/secrets/hub-token-2024|--password-file=pw.txt|--secret-name|hub",
        "run|--use_auth_token|True|--use-auth-token|--lr|3|--no-auth|train.py|--author|me|--bypass|cache",
        "run|--moe-token-dispatcher-type|alltoall|--task-name-for-the-whole-run|hf_hub_download",
        "run|tcp://10.0.0.1:29500|http://[::1]:80/a@b|hf://datasets/org/name@main|https://host:8080/a@b",
        "python|-u|train.py|{\"max_tokens\": 512, \"stop_token_ids\": [1, 2]}",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *joined = must_strdup(cases[i]);
        for (char *bar; (bar = strchr(joined, '|'));)
            *bar = ' ';
        expect_command(cases[i], joined);
    }
}

static void values_of_the_environment_are_hidden_in_other_text(void **state) {
    (void)state;
    static const char environment[] =
        "PWD=/home/me/project\0DB_PASSWORD=correct horse battery\0PIN_TOKEN=1234\0"
        "DB=mysql://me:staple-staple@db/x\0CONFIG={\"auth\": \"Bearer opensesame\"}";
    static const char *const cases[][2] = {
        {"/data/correct horse battery.bin", "/data/***.bin"},
        {"load correct ho", "load ***"},
        {"correct horses", NULL},
        {"db staple-staple opensesame", "db *** ***"},
        {"get https://a:b@host/" HUB_KEY, "get https://***@host/***"},
        {"/home/me/project/1234.py token=5", NULL},
    };
    AUTO(secrets_free) struct secrets secrets = {0};
    secrets_learn(&secrets, environment, sizeof environment);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *shown = secrets_hide(&secrets, cases[i][0]);
        assert_string_equal(shown ? shown : "nothing", cases[i][1] ? cases[i][1] : "nothing");
    }
}

static const char *const pieces[] = {"token", "--token", "key-x", "=",      ":",  " ", "|",
                                     "\"",    "'",       "\\",    "{",      "]",  ",", "://",
                                     "@",     "/",       "hf_",   "Bearer", "-c", "a1"};

/* On the sanitized build this also shows that no read leaves the text. */
static void an_option_is_hidden_whatever_comes_before_it(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char noise[256] = "", *end = noise;
        for (int count = rand_r(&seed) % 12; count > 0; count--)
            end = stpcpy(end, pieces[rand_r(&seed) % COUNT_OF(pieces)]);
        AUTO(secrets_free) struct secrets secrets = {0};
        AUTO_FREE char *command = must_format("%s|--password|Z%s", noise, noise);
        AUTO_FREE char *shown = hide_in_command(&secrets, command);
        assert_null(strchr(shown, 'Z'));
    }
}

/* A quadratic search would run into the test's time limit. */
static void a_long_repetition_ends(void **state) {
    (void)state;
    static const char *const units[] = {"token=", "key-x=", "://a:", "hf_", "\"token\":\"", "sk-", "token\\"};
#ifdef __SANITIZE_ADDRESS__
    enum { SIZE = 1 << 14 }; /* its string functions check all that follows their start */
#else
    enum { SIZE = 1 << 20 };
#endif
    AUTO_FREE char *command = must_calloc(SIZE + 16, 1);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (char *end = command; end < command + SIZE;)
            end = stpcpy(end, units[i]);
        AUTO(secrets_free) struct secrets secrets = {0};
        AUTO_FREE char *shown = hide_in_command(&secrets, command);
        assert_true(*shown);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_of_a_command_are_hidden),
        cmocka_unit_test(other_arguments_stay_readable),
        cmocka_unit_test(values_of_the_environment_are_hidden_in_other_text),
        cmocka_unit_test(an_option_is_hidden_whatever_comes_before_it),
        cmocka_unit_test(a_long_repetition_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
