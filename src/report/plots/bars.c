#include "report/plots/bars.h"

void add_bar(page *p, bar_list *bars, bar b) {
    if (list_reserve(&p->arena, bars, sizeof b))
        bars->items[bars->count++] = b;
}

static double percent_along(interval scale, double value) {
    return 100 * fmin(fmax((value - scale.low) / fmax(scale.high - scale.low, 1e-9), 0), 1);
}

static void write_bar(const page *p, const bar *b, interval scale) {
    static const char *const classes[] = {
        [BAR_PLAIN] = "plain", [BAR_CHOSEN] = "chosen", [BAR_BAD] = "loss", [BAR_FAINT] = "faint"};
    const double left = b->from.known ? percent_along(scale, b->from.value) : 0;
    fputs("<span>", p->out);
    page_text(p, b->name.text);
    fprintf(p->out, "</span><div><i class=\"%s\" style=\"left:%.2f%%;width:%.2f%%\"></i>",
            classes[b->style], left, percent_along(scale, b->to) - left);
    if (b->limit.known)
        fprintf(p->out, "<i class=\"limit\" style=\"left:%.2f%%\"></i>",
                percent_along(scale, b->limit.value));
    fputs("</div><b>", p->out);
    page_text(p, b->value.text);
    fputs("</b>\n", p->out);
}

static void write_on_scale(const page *p, bar_list bars, interval scale, const char *high) {
    if (!bars.count)
        return;
    fputs("<div class=\"bars\">\n", p->out);
    FOR_EACH (b, bars)
        write_bar(p, b, scale);
    fprintf(p->out, "<span></span><small><span>%g</span><span>%s</span></small>\n</div>\n",
            scale.low, high);
}

void write_bars(page *p, bar_list bars) {
    double longest = 0;
    FOR_EACH (b, bars)
        longest = fmax(longest, fmax(b->to, b->limit.known ? b->limit.value : 0));
    write_on_scale(p, bars, (interval){0, longest}, amount_label(longest).text);
}

void write_recall_bars(page *p, bar_list bars) {
    double lowest = 1;
    FOR_EACH (b, bars) {
        lowest = fmin(lowest, b->from.known ? b->from.value : b->to);
        lowest = fmin(lowest, b->limit.known ? b->limit.value : 1);
    }
    const double low = lowest < 1 ? fmax(lowest - (1 - lowest) / 2, 0) : 0;
    write_on_scale(p, bars, rounded_outwards((interval){low, 1}, 1e4), "1");
}
