#include "restore/report.h"

#include "base/error.h"

#include <stdlib.h>

enum { LINES_SHOWN = 20 };

const char *hc_report_keep(h5ckpt_report *report, const char *text)
{
    const char *copy = text ? hc_arena_string(&report->arena, text) : "";
    report->out_of_memory |= !copy;
    return copy;
}

void hc_report_add(h5ckpt_report *report, struct hc_finding finding, const char *format, ...)
{
    struct hc_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    hc_text_vprintable(&message, format, arguments);
    va_end(arguments);
    finding.key = hc_report_keep(report, finding.key);
    finding.expected = hc_report_keep(report, finding.expected);
    finding.found = hc_report_keep(report, finding.found);
    finding.message = hc_report_keep(report, message.data);
    report->out_of_memory = report->out_of_memory || message.failed || !HC_APPEND(&report->findings, finding);
    report->n_refused += !finding.tolerated;
    hc_text_free(&message);
}

h5ckpt_status hc_report_verdict(const h5ckpt_report *report, struct hc_headline headline, h5ckpt_error **err)
{
    if (report->out_of_memory)
        return hc_nomem(err);
    if (!report->n_refused)
        return H5CKPT_OK;
    struct hc_text text = {0};
    hc_text_printable(&text, "%s: %s, %zu %s%s", headline.path, headline.outcome, report->n_refused,
                      report->n_refused == 1 ? headline.singular : headline.plural, headline.remark);
    h5ckpt_status status = H5CKPT_OK;
    size_t most = headline.lists_all ? SIZE_MAX : LINES_SHOWN;
    for (size_t i = 0, shown = 0; i < report->findings.count && shown < most; i++) {
        const struct hc_finding *finding = &report->findings.items[i];
        if (finding->tolerated)
            continue;
        hc_text_printf(&text, "\n  %s", finding->message);
        status = shown++ ? status : finding->status;
    }
    if (report->n_refused > most)
        hc_text_printf(&text, "\n  and %zu more", report->n_refused - most);
    if (report->hint) {
        hc_text_add(&text, "\n  ", 3);
        hc_text_printable(&text, "%s", report->hint);
    }
    if (text.failed)
        hc_error_set_nomem(err);
    else
        hc_error_set_verbatim(err, 0, text.data);
    hc_text_free(&text);
    return status;
}

void hc_report_hand_over(h5ckpt_report *report, const h5ckpt_restore_options *options)
{
    if (options->report)
        *options->report = report;
    else
        h5ckpt_report_free(report);
}

static const struct hc_finding *finding_at(const h5ckpt_report *report, size_t i)
{
    static const struct hc_finding none = {H5CKPT_OK, false, -1, "", "", "", ""};
    return i < h5ckpt_report_count(report) ? &report->findings.items[i] : &none;
}

size_t h5ckpt_report_count(const h5ckpt_report *report)
{
    return report ? report->findings.count : 0;
}

h5ckpt_status h5ckpt_report_status(const h5ckpt_report *report, size_t i)
{
    return finding_at(report, i)->status;
}

bool h5ckpt_report_tolerated(const h5ckpt_report *report, size_t i)
{
    return finding_at(report, i)->tolerated;
}

const char *h5ckpt_report_key(const h5ckpt_report *report, size_t i)
{
    return finding_at(report, i)->key;
}

h5ckpt_id h5ckpt_report_node(const h5ckpt_report *report, size_t i)
{
    return finding_at(report, i)->node;
}

const char *h5ckpt_report_expected(const h5ckpt_report *report, size_t i)
{
    return finding_at(report, i)->expected;
}

const char *h5ckpt_report_found(const h5ckpt_report *report, size_t i)
{
    return finding_at(report, i)->found;
}

const char *h5ckpt_report_message(const h5ckpt_report *report, size_t i)
{
    return finding_at(report, i)->message;
}

void h5ckpt_report_free(h5ckpt_report *report)
{
    if (!report)
        return;
    free(report->findings.items);
    hc_arena_free(&report->arena);
    free(report);
}
