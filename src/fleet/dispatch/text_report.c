/* The report as a terminal shows it, so that `record --server` need not fetch a profile of any size. */

#include "fleet/dispatch/dispatch.h"
#include "report/report.h"
#include "serve/loan.h"

static int answer_text(struct request *request, struct error *err) {
    int64_t width = 0, colour = 0, warnings = 1;
    if (request_integer(request, "width", 0, UINT16_MAX, &width, err) < 0 ||
        request_integer(request, "colour", 0, 1, &colour, err) < 0 ||
        request_integer(request, "warnings", 0, 1, &warnings, err) < 0)
        return -1;
    AUTO_FCLOSE FILE *nowhere = warnings ? NULL : fopencookie(NULL, "w", (cookie_io_functions_t){0});
    /* A loan lets go of the summaries afterwards. */
    struct profile *loan = loan_take(request->profile, err);
    struct report_options options = {.colour = colour, .width = (int)width, .warnings = nowhere};
    int status =
        loan ? report_print_profile(loan, &options, reply_stream(request, "text/plain; charset=utf-8"), err)
             : -1;
    loan_return(loan);
    return status;
}

const struct service text_report_service = {
    .routes = (const struct route[]){{"report.txt", answer_text, .is_slow = true}, {0}},
};
