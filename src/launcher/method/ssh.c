/* Starts daemons with ssh, or the command of --ssh, as a tree spawn. */
#include <stdlib.h>
#include <sys/wait.h>

#include "launcher/method/remote_shell.h"

enum {
    SSH_FAILURE = 255
};

/* Splits at blanks. Quotes keep a word together, as in -o 'ProxyCommand=nc %h %p'. */
static int add_split(struct remote_command *command, const char *text, struct error *error)
{
    char *word = malloc(strlen(text) + 1);
    char quote = 0;

    if (!word)
        return error_no_memory(error);
    while (*(text += strspn(text, " \t\n"))) {
        size_t length = 0;

        for (; *text && (quote || !strchr(" \t\n", *text)); text++) {
            if (*text == quote)
                quote = 0;
            else if (!quote && strchr("'\"", *text))
                quote = *text;
            else
                word[length++] = *text;
        }
        text_list_adopt(&command->words, strndup(word, length));
    }
    free(word);
    if (quote)
        return error_set(error, "--ssh: a quote is not closed");
    return command->words.count ? 0 : error_set(error, "--ssh names no command");
}

static int build_command(struct remote_command *command, const struct launch *launch, int host,
                         const char *program, struct error *error)
{
    if (add_split(command, launch->tree.ssh_command ?: "ssh -T -x -o BatchMode=yes", error) < 0 ||
        add_split(command, launch->tree.ssh_options ?: "", error) < 0)
        return -1;
    return remote_shell_finish_command(command, launch_name_of(launch, host), program, error);
}

static bool diagnose(const char *output, int wait_status, const char *host, struct error *error)
{
    bool has_logged_in = WIFEXITED(wait_status) && WEXITSTATUS(wait_status) != SSH_FAILURE;

    if (!has_logged_in && (strstr(output, "Permission denied") || strstr(output, "Host key")))
        error_format_line(
            error, "ssh must log in without a prompt; try: ssh -o BatchMode=yes %s true", host);
    return has_logged_in;
}

const struct launch_method METHOD_SSH = {
    .name = "ssh",
    .choice = LAUNCHER_SSH,
    .build_command = build_command,
    .diagnose = diagnose,
    .spawns_tree = true,
    .needs_limits = true,
    .takes_user = true,
};
