# Prints the completion for bash from what parse.awk has read.

END {
    print "# Made from the help of " version ".\n\n_gputap_describe() {\n    case $1 in"
    for (c = 1; c <= command_count; c++) {
        name = commands[c]
        all_commands = all_commands name " "
        names = ""
        for (i = 1; i <= option_count; i++) {
            if (option_command[i] != name)
                continue
            names = names " " option_name[i]
            if (option_kind[i] != "flag")
                printf "    '%s %s') kind=%s words='%s' ;;\n", name, option_name[i], option_kind[i], option_choices[i]
        }
        printf "    %s) kind=%s words='%s' options='%s' runs=%d ;;\n", name, takes_files[name] ? "file" : "choice",
            verbs[name], trim(names), takes_command[name]
    }
    printf "    '') kind=choice words='%s' options='--help --version' ;;\n    esac\n}\n\n", trim(all_commands)
    while ((getline line <"complete.bash") > 0)
        print line
}
