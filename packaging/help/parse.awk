# Reads `gputap --help`, then "== NAME" and the help of each command, for the printer that is given after it.
# The variable `sources` names the sources.
#
#   commands[1..command_count]; summary[COMMAND]
#   verbs[COMMAND]: the words that may follow it
#   takes_files[COMMAND], takes_command[COMMAND]: what else it takes, the latter after "--"
#   blocks 1..block_count, of block_command, block_kind (usage, prose, example or option) and block_text;
#       an option's has block_term too, and a line of block_text for each of its choices
#   options 1..option_count, of option_command, option_name, option_text, option_value (as "FILE"), option_choices
#       and option_kind (flag, file, folder, pid, choice, list or text)

function trim(text) {
    gsub(/^ +| +$/, "", text)
    return text
}

function begin_block(kind, text) {
    block_command[++block_count] = command
    block_kind[block_count] = open_kind = kind
    block_text[block_count] = text
}

function extend_block(separator, text) {
    block_text[block_count] = block_text[block_count] (block_text[block_count] == "" ? "" : separator) text
}

function add_to_block(kind, separator, text) {
    if (open_kind == kind)
        extend_block(separator, text)
    else
        begin_block(kind, text)
}

function begin_option(line,    gap) {
    gap = index(line "  ", "  ")
    begin_block("option", trim(substr(line, gap)))
    block_term[block_count] = substr(line, 1, gap - 1)
    # As in "--format perfetto   a timeline", above a line for each other choice.
    if (match(block_term[block_count], / [a-z]+$/)) {
        block_text[block_count] = substr(block_term[block_count], RSTART + 1) ": " block_text[block_count]
        sub(/ [a-z]+$/, " " toupper(substr(line, 3, RSTART - 3)), block_term[block_count])
    }
}

/^== / { command = $2; open_kind = ""; next }
/^$/ { open_kind = ""; next }
command == "" && /^  [a-z]/ {
    commands[++command_count] = $1
    summary[$1] = trim(substr($0, length($1) + 3))
    next
}
sub(/^Usage: /, "") || (open_kind == "usage" && /^ /) { add_to_block("usage", "\n", trim($0)); next }
/^  (    )?--?[a-z]/ { begin_option(trim($0)); next }
open_kind == "option" && /^   / {
    is_choice = sub(/^ +[a-z-]+  /, "&:") && sub(/ +: */, ": ") || /^ +[a-z-]+: / && block_text[block_count] ~ /^[a-z-]+: /
    extend_block(is_choice ? "\n" : " ", trim($0))
    next
}
/^ |  gputap / { add_to_block("example", "\n", $0); next }
{ add_to_block("prose", " ", $0) }

# From "a: this" and "b: that" on lines of their own, or from "a, b or c" or "of a, b and c".
function choices_in(text,    lines, count, i, found) {
    count = split(text, lines, "\n")
    if (count > 1) {
        for (i = 1; i <= count; i++)
            found = found " " substr(lines[i], 1, index(lines[i], ":") - 1)
        return trim(found)
    }
    gsub(/ \([^)]*\)/, "", text)
    if (!match(text, /(^|^of |: )[a-z-]+(, [a-z-]+)+,? (or|and) [a-z-]+($|[.:])/))
        return ""
    text = substr(text, RSTART, RLENGTH)
    gsub(/^of | or | and |[,.:]/, " ", text)
    gsub(/ +/, " ", text)
    return trim(text)
}

function kind_of(value, choices) {
    if (value == "")
        return "flag"
    if (choices != "")
        return value == "A,B" ? "list" : "choice"
    if (value ~ /^(FILE|PATH|INPUT|B)$/)
        return "file"
    return value ~ /^(DIR|FOLDER)/ ? "folder" : value ~ /^PID/ ? "pid" : "text"
}

# The first call that knows of a value, a text or choices sets them.
function add_option(command, name, value, text,    i) {
    if (!((command, name) in option_index))
        option_index[command, name] = ++option_count
    i = option_index[command, name]
    option_command[i] = command
    option_name[i] = name
    if (option_value[i] == "")
        option_value[i] = value
    if (option_text[i] == "")
        option_text[i] = text
    if (value ~ /^[a-z]+(\|[a-z]+)+$/ && gsub(/\|/, " ", value))
        option_choices[i] = value
    else if (name ~ /^--(only|with|without)$/)
        option_choices[i] = sources
    else if (text ~ /^as for `record`/ && ("record", name) in option_index)
        option_choices[i] = option_choices[option_index["record", name]]
    else if (value != "" && option_choices[i] == "")
        option_choices[i] = choices_in(text)
    option_kind[i] = kind_of(option_value[i], option_choices[i])
}

# Adds each option among the words. In "-p, --pid PID" both take the value.
function add_options(command, line, text,    words, count, i, value, name) {
    count = split(line, words, " ")
    for (i = 1; i <= count; i++) {
        name = words[i]
        gsub(/^\[|[],.]+$/, "", name)
        if (name !~ /^(-[a-z]|--[a-z][a-z0-9-]*)$/)
            continue
        value = words[i] ~ /^-.,$/ ? words[i + 2] : words[i] ~ /[],.]$/ ? "" : words[i + 1]
        if (value !~ /^([A-Z0-9]|[a-z]+\|)/)
            value = ""
        sub(/\[.*|[],.]+$/, "", value)
        add_option(command, name, value, text)
    }
}

function read_usage(command, text,    lines, count, i, words) {
    count = split(text, lines, "\n")
    for (i = 1; i <= count; i++) {
        add_options(command, lines[i], "")
        split(lines[i], words, " ")
        if (words[3] ~ /^[a-z]+$/)
            verbs[command] = trim(verbs[command] " " words[3])
    }
    takes_files[command] = text ~ /(INPUT|FILE)\.\.\.| A B/
    takes_command[command] = text ~ / -- COMMAND/
}

END {
    for (b = 1; b <= block_count; b++)
        if (block_kind[b] == "option")
            add_options(block_command[b], block_term[b], block_text[b])
    for (b = 1; b <= block_count; b++) {
        text = block_text[b]
        # Prose quotes other commands.
        gsub(/`[^`]*`/, "", text)
        if (block_kind[b] == "usage")
            read_usage(block_command[b], text)
        else if (block_kind[b] == "prose")
            add_options(block_command[b], text, "")
    }
    for (c = 1; c <= command_count; c++)
        add_option(commands[c], "--help", "", "explain this command")
}
