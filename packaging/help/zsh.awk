# Prints the completion for zsh from what parse.awk has read.

function quote(text) {
    gsub(/'/, "'\"'\"'", text)
    return "'" text "'"
}

function escape(text) {
    gsub(/\n/, "; ", text)
    gsub(/\[|\]|:|\\/, "\\\\&", text)
    return text
}

function action(i) {
    if (option_kind[i] == "choice")
        return "(" option_choices[i] ")"
    if (option_kind[i] == "list")
        return "_sequence compadd - " option_choices[i]
    return actions[option_kind[i]]
}

# With the star, an option is offered again: some may be repeated.
function option_spec(i,    text) {
    text = option_text[i] == "" ? "" : "[" escape(option_text[i]) "]"
    if (option_kind[i] == "flag")
        return option_name[i] text
    return "*" option_name[i] (option_name[i] ~ /^--/ ? "=" : "+") text ":" escape(option_value[i]) ":" action(i)
}

END {
    actions["file"] = "_files"
    actions["folder"] = "_path_files -/"
    actions["pid"] = "_sequence _pids"
    actions["text"] = " "
    print "#compdef gputap\n# Made from the help of " version ".\n\nlocal -a subcommands specs\nsubcommands=("
    for (c = 1; c <= command_count; c++)
        print "  " quote(commands[c] ":" summary[commands[c]])
    print ")\nif (( CURRENT == 2 )); then\n  _arguments --help --version '1: :{_describe command subcommands}'\n  return\nfi"
    print "shift words\n(( CURRENT-- ))\ncase $words[1] in"
    for (c = 1; c <= command_count; c++) {
        name = commands[c]
        print name ")"
        if (takes_command[name]) {
            print "  local -i dashes=$words[(i)--]\n  if (( dashes < CURRENT )); then"
            print "    shift $dashes words\n    (( CURRENT -= dashes ))\n    _normal\n    return\n  fi"
        }
        print "  specs=("
        for (i = 1; i <= option_count; i++)
            if (option_command[i] == name)
                print "    " quote(option_spec(i))
        if (verbs[name] != "")
            print "    '1:action:(" verbs[name] ")'"
        if (takes_files[name])
            print "    '*:input:_files'"
        print "  ) ;;"
    }
    print "esac\n_arguments $specs"
}
