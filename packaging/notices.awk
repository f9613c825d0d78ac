# Prints each distinct comment of C or C++ files that gives a copyright or a licence, under its folder's name.

function end_comment(    key) {
    key = tolower(comment)
    if (key ~ /copyright +(\(c\)|[^ ]*[0-9]|the )|\(c\) [a-z0-9]|licensed |spdx-license|permission is hereby|license & terms/ &&
        !seen[library, key]++) {
        if (library != heading)
            printf "\n======== %s ========\n", heading = library
        printf "\n%s", comment
    }
    comment = ""
    is_open = 0
}

FNR == 1 {
    end_comment()
    split(FILENAME, folders, "/")
    library = folders[2]
}
/^ *\/\*/ { is_open = 1 }
is_open || /^ *\/\// { comment = comment $0 "\n" }
comment != "" && (is_open ? /\*\// : !/^ *\/\//) { end_comment() }
END { end_comment() }
