/* Every key of the record, in the order in which it is written: which commands write it, and what
 * a saved record is checked for. Reports rely on those checks. */
#include "record/codec.h"
#include "record/record.h"

enum {
    TIMED = OF_INDEX | OF_BENCH,
    SCORED = TIMED | OF_SCORE | OF_COMPRESS,
    MEASURED = SCORED | OF_VERIFY,
    LOCKED = OF_FREEZE | OF_CHECK,
    JUDGED = OF_CHECK | OF_SCORE | OF_HISTORY,
    ANSWERS = OF_SCORE | OF_BENCH,
    OPENED = OF_INDEX | OF_DATA
};

#define NEEDED(rule) ALWAYS, 0, rule, ALWAYS
#define FOLLOWS IF_SET, WITH_PREVIOUS

// clang-format off
static TABLE(machine_info,
    KEY(cpu, ALWAYS), KEY(isa, ALWAYS, 0, TYPED, MEASURED), KEY(threads, ALWAYS), KEY(host, IF_SET),
    KEY(kernel, IF_SET), KEY(memory_bytes, IF_SET))
typedef machine_info other_machine; /* of another record, and unchecked */
static TABLE(other_machine, KEY(cpu, ALWAYS), KEY(isa, ALWAYS), KEY(threads, ALWAYS), KEY(host, IF_SET))
TABLE(input_info,
    KEY(role, NEEDED(TYPED)), KEY(path, NEEDED(TYPED)), KEY(bytes, ALWAYS), KEY(sha256, ALWAYS))
static TABLE(record_origin,
    KEY(path, ALWAYS), KEY(command, OF_COMPARE), KEY(measured, OF_COMPARE), KEY(created, ALWAYS),
    KEY(command_line, ALWAYS), OPTIONAL(machine, other_machine, ALWAYS), VALUES(warnings, OF_COMPARE))
static TABLE(join_counts, KEY(rows, ALWAYS), KEY(unlike_the_index, ALWAYS))
static TABLE(truth_counts, KEY(checked, ALWAYS), KEY(wrong, ALWAYS))
static TABLE(filter_info,
    KEY(where, ALWAYS), KEY(label, ALWAYS), KEY(tags, ALWAYS), KEY(selectivity, ALWAYS),
    VALUES(matching_rows, ALWAYS), KEY(queries_without_a_match, ALWAYS))
static TABLE(sample_info, KEY(seed, ALWAYS), KEY(copies_left_out, ALWAYS), KEY(upper_bound, NEEDED(TYPED)))
static TABLE(qrels_info,
    KEY(path, NEEDED(TYPED)), KEY(labels, ALWAYS), KEY(queries, ALWAYS), KEY(without_query, ALWAYS),
    KEY(without_row, ALWAYS))
TABLE(data_info,
    KEY(name, OF_BENCH), KEY(corpus, ALWAYS), KEY(rows, ALWAYS, OR_NULL, COUNT, TIMED | OF_VERIFY),
    KEY(dim, ALWAYS, OR_NULL, COUNT, TIMED | OF_VERIFY), KEY(queries, ALWAYS, 0, COUNT, MEASURED),
    KEY(query_source, IF_SET, 0, TYPED), OPTIONAL(sample, sample_info, IF_SET, 0, TYPED),
    KEY(model, IF_SET), KEY(model_runtime, FOLLOWS), KEY(query_prompt, FOLLOWS), KEY(model_similarity, FOLLOWS),
    KEY(queries_available, OF_BENCH), KEY(metric, ALWAYS, 0, TYPED, TIMED | OF_VERIFY),
    KEY(truth, OF_SCORE), KEY(searched, OF_SCORE), KEY(against_stored, OF_INDEX, 0, TYPED),
    KEY(deleted_rows, OF_INDEX), KEY(deleted_in_index, OF_INDEX, 0, AMOUNT),
    KEY(distinct_ids, IF_SET),
    KEY(rows_without_key, OF_INDEX), KEY(queries_equal_to_a_row, TIMED, INTEGER),
    OPTIONAL(join_sample, join_counts, OF_INDEX), KEY(truth_cached, OF_BENCH),
    OPTIONAL(own_truth, truth_counts, OF_BENCH), VALUES(repeated_queries, IF_SET, 0, AMOUNT),
    OPTIONAL(qrels, qrels_info, IF_SET, 0, TYPED),
    OPTIONAL(filter, filter_info, IF_SET), KEY(fingerprint, SCORED), KEY(truth_array, OF_SCORE),
    KEY(vectors_sha256, IF_SET))

static TABLE(security_facts, SPECIAL(NULL, values, AS_OTHER_KEYS, ALWAYS), VALUES(policies, IF_SET))
TABLE(server_facts,
    SPECIAL(NULL, values, AS_OTHER_KEYS, ALWAYS), KEY(connection, IF_SET), VALUES(indexes, IF_SET),
    VALUES(other_indexes, IF_SET), VALUES(exact_scans, IF_SET),
    OPTIONAL(row_security, security_facts, IF_SET), VALUES(planner_avoids_index_at, IF_SET))
static TABLE(store_info,
    KEY(name, ALWAYS), KEY(table, ALWAYS), KEY(unindexed_rows, ALWAYS, INTEGER),
    KEY(uses_index, ALWAYS), KEY(private_copy, ALWAYS), KEY(pinned, ALWAYS))
static TABLE(index_info,
    KEY(path, IF_SET, 0, TYPED, OF_INDEX), KEY(searcher, IF_SET, 0, TYPED, OF_INDEX),
    KEY(searcher_version, OF_INDEX), OPTIONAL(server, server_facts, IF_SET),
    OPTIONAL(store, store_info, IF_SET), KEY(engine, ALWAYS),
    KEY(library, OPENED, 0, TYPED, OF_INDEX), KEY(library_version, OPENED), KEY(kind, OPENED),
    KEY(format, OF_BUILD), KEY(metric, ALWAYS), KEY(rows, OF_BUILD), KEY(dim, ALWAYS),
    KEY(prefix_dim, IF_SET),
    KEY(live, OPENED), KEY(removed, OPENED), KEY(stored_type, ALWAYS), KEY(build, ALWAYS),
    KEY(search, ALWAYS), KEY(seed, OF_BUILD), KEY(build_seconds, OF_BUILD),
    KEY(index_bytes, OF_BUILD, INTEGER))
static TABLE(incomplete_info, KEY(reason, ALWAYS), KEY(planned_points, ALWAYS))

TABLE(latencies,
    KEY(p50, ALWAYS, 0, AMOUNT), KEY(p95, ALWAYS, 0, AMOUNT), KEY(p99, ALWAYS, 0, AMOUNT, OF_INDEX),
    KEY(p999, ALWAYS, 0, AMOUNT))
static TABLE(missed_row, KEY(row, ALWAYS), KEY(id, ALWAYS), KEY(rank, ALWAYS), KEY(text, ALWAYS))
#define QUOTES \
    KEY_AS("text", quotes.text, IF_SET), \
    FIELD("missed", quotes.missed, missed_row, HELD_IN_LIST, \
          STRUCT(*MEMBER(quotes.missed).items, missed_row), IF_SET)
static TABLE(query_recall, KEY(row, ALWAYS), KEY(id, ALWAYS), KEY(recall, ALWAYS), QUOTES)
static TABLE(query_figures,
    VALUES(hits, ALWAYS, 0, AMOUNT), VALUES(wanted, IF_SET, 0, AMOUNT),
    VALUES(neighbors, IF_SET, 0, TYPED), VALUES(distances, IF_SET, OR_NULL, TYPED),
    VALUES(seconds, FOLLOWS | OR_NULL, AMOUNT), VALUES(ndcg, IF_SET, OR_NULL, SHARE))
static TABLE(relevance_figures,
    KEY(ndcg, NEEDED(SHARE)), KEY(exact_ndcg, NEEDED(SHARE)), KEY(ndcg_loss, NEEDED(TYPED)),
    KEY(ndcg_loss_interval, NEEDED(TYPED)), KEY(mrr, NEEDED(SHARE)), KEY(exact_mrr, NEEDED(SHARE)),
    KEY(recall, NEEDED(SHARE)), KEY(exact_recall, NEEDED(SHARE)), KEY(queries, NEEDED(COUNT)))
TABLE(fault_counts,
    KEY(repeated_ids, NEEDED(AMOUNT)), KEY(padding, ALWAYS), KEY(short_lists, NEEDED(AMOUNT)),
    KEY(unknown_ids, ALWAYS, INTEGER, AMOUNT))
static TABLE(recall_loss,
    KEY_AS("ties", to[CAUSE_TIES], ALWAYS), KEY_AS("missing", to[CAUSE_MISSING], ALWAYS),
    KEY_AS("stale", to[CAUSE_STALE], ALWAYS), KEY_AS("filter", to[CAUSE_FILTER], ALWAYS),
    KEY_AS("unreachable", to[CAUSE_UNREACHABLE], ALWAYS),
    KEY_AS("compression", to[CAUSE_COMPRESSION], ALWAYS),
    KEY_AS("effort", to[CAUSE_EFFORT], ALWAYS), KEY_AS("unknown", to[CAUSE_UNKNOWN], ALWAYS))
static TABLE(seed_figures, KEY(seed, ALWAYS), KEY(recall, NEEDED(SHARE)), KEY(qps, ALWAYS), KEY(build_seconds, ALWAYS))
TABLE(measurement,
    KEY(engine, ALWAYS, 0, TYPED, TIMED), KEY(build, ALWAYS, 0, TYPED), KEY(search, ALWAYS, 0, TYPED),
    KEY(effective, TIMED), KEY(effective_build, IF_SET), KEY(k, NEEDED(COUNT)), KEY(cut, OF_SCORE),
    KEY(at_default, OF_INDEX), KEY(on_curve, OF_INDEX),
    SPECIAL("load", load, AS_LOAD, OF_BENCH, 0, TYPED), KEY(threads, ALWAYS, OR_NULL, COUNT, TIMED),
    KEY(rate, OF_BENCH, 0, SPEED), SPECIAL("batched", batched, AS_CALLS, TIMED, 0, TYPED),
    KEY(recall, NEEDED(SHARE)), KEY(recall_interval, NEEDED(SHARE)), KEY(upper_bound, IF_SET, 0, TYPED),
    KEY(recall_with_ties, ALWAYS, 0, SHARE, OF_INDEX), KEY(share_below_half, ALWAYS, 0, SHARE, OF_INDEX),
    KEY(short_lists, TIMED, 0, SHARE), KEY(reader_agreement, IF_SET, 0, SHARE),
    KEY(recall_ann_benchmarks, ANSWERS), KEY(one_recall_at_k, ANSWERS), KEY(mrr, ANSWERS),
    KEY(distance_ratio, ANSWERS), OPTIONAL(faults, fault_counts, IF_SET, 0, TYPED),
    KEY(qps, ALWAYS, 0, SPEED, TIMED), KEY(qps_range, IF_SET, 0, TYPED, OF_INDEX), KEY(runs, IF_SET),
    KEY(timed_queries, IF_SET), OBJECT(latency_ms, latencies, ALWAYS, 0, TYPED, OF_INDEX), KEY(noisy, TIMED, 0, TYPED),
    KEY(qps_interval, IF_SET, 0, AMOUNT), KEY(measured, IF_SET), OBJECTS(seeds, seed_figures, IF_SET, 0, TYPED),
    KEY(recall_interval_over_seeds, IF_SET, 0, SHARE), KEY(build_seconds_interval, IF_SET, 0, AMOUNT),
    KEY(distance_computations, OF_BENCH, 0, AMOUNT), KEY(counters, IF_SET), KEY(memory_growth_bytes, IF_SET, INTEGER, AMOUNT),
    KEY(build_seconds, ALWAYS, 0, AMOUNT), VALUES(build_notices, IF_SET),
    KEY(index_bytes, ALWAYS, INTEGER, AMOUNT), KEY(peak_rss_bytes, ALWAYS, INTEGER, AMOUNT),
    KEY(serving_rss_bytes, OF_BENCH, INTEGER), KEY(input_rss_bytes, OF_BENCH, INTEGER, AMOUNT),
    KEY(idle_rss_bytes, OF_BENCH, INTEGER, AMOUNT), OBJECTS(worst_queries, query_recall, ALWAYS),
    OBJECT(per_query, query_figures, ALWAYS, 0, TYPED), OPTIONAL(loss, recall_loss, IF_SET, 0, TYPED),
    OPTIONAL(relevance, relevance_figures, IF_SET, 0, TYPED),
    KEY(candidates, IF_SET), KEY(remedy, IF_SET),
    KEY(step, IF_SET, 0, COUNT, OF_CHURN), KEY(live_rows, FOLLOWS, COUNT), KEY(turnover, FOLLOWS, AMOUNT),
    KEY(update_seconds, FOLLOWS, AMOUNT), KEY(deleted_returned, FOLLOWS, AMOUNT),
    KEY(unfindable, FOLLOWS | INTEGER, AMOUNT), KEY(checked_rows, FOLLOWS, AMOUNT),
    KEY(fresh_recall, FOLLOWS, SHARE), KEY(fresh_qps, IF_SET, 0, SPEED),
    KEY(fresh_index_bytes, FOLLOWS | INTEGER, AMOUNT), KEY(fresh_gain_interval, FOLLOWS, TYPED),
    KEY(bytes_per_vector, IF_SET, 0, COUNT, OF_COMPRESS), KEY(rerank_for_target, FOLLOWS | INTEGER, AMOUNT),
    KEY(selectivity, IF_SET, 0, SHARE), KEY(matching_rows, IF_SET, INTEGER))
TABLE(bench_failure,
    KEY(engine, NEEDED(TYPED)), KEY(build, ALWAYS), POINTER(search, ALWAYS), KEY(k, ALWAYS, OR_NULL),
    SPECIAL("load", load, AS_LOAD, ALWAYS), SPECIAL("batched", batched, AS_CALLS, ALWAYS),
    KEY(threads, IF_SET), KEY(rate, FOLLOWS), KEY(kind, NEEDED(TYPED)), KEY(reason, NEEDED(TYPED)),
    KEY(effective_build, IF_SET))

TABLE(recall_floor,
    KEY(point, OF_CHECK, 0, AMOUNT, OF_CHECK), KEY(k, NEEDED(COUNT)), 
    KEY(search, LOCKED | OF_HISTORY, 0, TYPED, OF_FREEZE),
    KEY(name, IF_SET), KEY(at_default, FOLLOWS), KEY(measured, IF_SET), KEY(margin, IF_SET),
    KEY(floor, NEEDED(TYPED)), KEY(observed, JUDGED, 0, SHARE, JUDGED),
    KEY(max_ndcg_loss, IF_SET, NOT_NULL, SHARE), KEY(ndcg_loss, IF_SET, 0, TYPED),
    KEY(passed, JUDGED, 0, TYPED, JUDGED))
static TABLE(lowered_floor,
    KEY(k, ALWAYS), KEY(search, ALWAYS), KEY(old_floor, ALWAYS), KEY(floor, ALWAYS))
static TABLE(row_limit,
    KEY(name, NEEDED(TYPED)), KEY(observed, NEEDED(AMOUNT)), KEY(limit, NEEDED(AMOUNT)),
    KEY(among, NEEDED(AMOUNT)), KEY(passed, NEEDED(TYPED)))
TABLE(check_run,
    KEY(format, ALWAYS), KEY(schema, ALWAYS), KEY(created, NEEDED(TYPED)), KEY(lock, NEEDED(TYPED)),
    KEY(lock_sha256, ALWAYS), KEY(passed, NEEDED(TYPED)), KEY(error, IF_SET), KEY(rows, ALWAYS, INTEGER, AMOUNT),
    OBJECTS(floors, recall_floor, ALWAYS, 0, TYPED), OBJECTS(limits, row_limit, ALWAYS, 0, TYPED))
static TABLE(gate_info,
    KEY(passed, NEEDED(TYPED)), KEY(lock, LOCKED, 0, TYPED, LOCKED), KEY(hashes_verified, OF_CHECK),
    KEY(rebuilt_index, OF_CHECK), OBJECTS(floors, recall_floor, IF_SET, 0, TYPED, LOCKED | OF_SCORE),
    OBJECTS(limits, row_limit, IF_SET, 0, TYPED), KEY(former_default, IF_SET),
    KEY(explain_command, IF_SET), OBJECTS(lowered, lowered_floor, OF_FREEZE),
    VALUES(objections, OF_FREEZE, 0, TYPED), KEY(queries_needed, OF_FREEZE, INTEGER),
    KEY(tolerance, OF_COMPARE), KEY(speed_tolerance, OF_COMPARE), KEY(significance, OF_COMPARE),
    KEY(recall_regressions, OF_COMPARE), KEY(ndcg_regressions, IF_SET), KEY(speed_regressions, OF_COMPARE),
    KEY(failed_points, OF_COMPARE), KEY(missing_points, OF_COMPARE))
static TABLE(reference_build,
    KEY(engine, IF_SET), KEY(build, ALWAYS), POINTER(search, IF_SET), KEY(build_seconds, ALWAYS),
    KEY(index_bytes, ALWAYS, INTEGER), KEY(qps, ALWAYS), KEY(recall, ALWAYS))
static TABLE(reference_data, KEY(rows, ALWAYS), KEY(dim, ALWAYS), KEY(metric, ALWAYS))
TABLE(reference_info,
    OPTIONAL(machine, other_machine, IF_SET), OPTIONAL(data, reference_data, IF_SET), KEY(qps, IF_SET),
    OBJECTS(builds, reference_build, ALWAYS))

static TABLE(finding, KEY(kind, ALWAYS), KEY(sentence, NEEDED(TYPED)))
static TABLE(degree_range, KEY(min, ALWAYS), KEY(mean, ALWAYS), KEY(max, ALWAYS))
static TABLE(level_health,
    KEY(level, ALWAYS), KEY(nodes, ALWAYS), KEY(reachable, ALWAYS), OBJECT(degree, degree_range, ALWAYS))
static TABLE(lists_health,
    KEY(count, ALWAYS), KEY(empty, ALWAYS), KEY(largest, ALWAYS), KEY(mean, ALWAYS),
    KEY(imbalance, ALWAYS))
static TABLE(index_health,
    KEY(entries, ALWAYS), KEY(deleted_share, ALWAYS), KEY(missing_rows, ALWAYS, INTEGER),
    KEY(checked_entries, ALWAYS), KEY(stale_entries, ALWAYS, INTEGER),
    OBJECTS(levels, level_health, ALWAYS, OR_NULL), OPTIONAL(lists, lists_health, ALWAYS))
static TABLE(hard_query,
    KEY(row, ALWAYS), KEY(id, ALWAYS), KEY(recall, ALWAYS), KEY(cause, ALWAYS),
    KEY(relative_contrast, ALWAYS), KEY(intrinsic_dimension, ALWAYS), QUOTES)
static TABLE(query_difficulty, KEY(relative_contrast, ALWAYS), KEY(intrinsic_dimension, ALWAYS))
static TABLE(query_group,
    KEY(value, ALWAYS), POINTER(up_to, IF_SET), KEY(queries, ALWAYS), KEY(recall, ALWAYS),
    KEY(recall_interval, ALWAYS))
static TABLE(query_groups, KEY(column, ALWAYS), OBJECTS(groups, query_group, ALWAYS))
static TABLE(explain_info,
    KEY(point, NEEDED(AMOUNT)), OBJECTS(findings, finding, ALWAYS, 0, TYPED),
    OBJECTS(remedies, measurement, ALWAYS, 0, TYPED), OPTIONAL(health, index_health, ALWAYS),
    OBJECTS(hardest, hard_query, ALWAYS), OBJECT(median_query, query_difficulty, ALWAYS),
    OPTIONAL(by, query_groups, IF_SET))
static TABLE(tune_trial, KEY(search, ALWAYS), KEY(recall, ALWAYS), KEY(ndcg_loss, IF_SET))
TABLE(build_trial,
    KEY(engine, NEEDED(TYPED)), KEY(build, ALWAYS), KEY(rows, ALWAYS), KEY(outcome, NEEDED(TYPED)),
    KEY(reason, IF_SET), KEY(search, ALWAYS), KEY(recall, IF_SET), KEY(recall_interval, FOLLOWS),
    KEY(ndcg_loss, IF_SET), KEY(ndcg_loss_interval, FOLLOWS), KEY(index_bytes, ALWAYS, INTEGER),
    KEY(bytes_without_rerank, ALWAYS, INTEGER), KEY(build_seconds, ALWAYS), KEY(qps, ALWAYS), KEY(p99_ms, ALWAYS))
static TABLE(measured_size,
    KEY(rows, ALWAYS), KEY(recall, ALWAYS), KEY(recall_interval, ALWAYS), KEY(max_recall, ALWAYS),
    KEY(max_recall_interval, ALWAYS), KEY(effort, ALWAYS, INTEGER), KEY(p50_ms, ALWAYS),
    KEY(index_bytes, ALWAYS, INTEGER), KEY(build_seconds, ALWAYS))
static TABLE(projection_info,
    KEY(rows, ALWAYS), KEY(build, ALWAYS), KEY(recall, ALWAYS), KEY(max_recall, ALWAYS), KEY(effort_name, ALWAYS),
    KEY(effort, IF_SET), KEY(p50_ms, IF_SET), KEY(index_bytes, IF_SET), KEY(build_seconds, IF_SET),
    OBJECTS(sizes, measured_size, ALWAYS))
static TABLE(tune_ceiling, KEY(recall, ALWAYS), KEY(recall_interval, ALWAYS))
static TABLE(tune_info,
    KEY(target, ALWAYS, 0, SHARE), KEY(max_ndcg_loss, IF_SET, 0, SHARE), KEY(k, ALWAYS), KEY(max_p99_ms, ALWAYS),
    KEY(minimize, IF_SET), KEY(max_memory_bytes, FOLLOWS | INTEGER), KEY(search_queries, FOLLOWS),
    KEY(candidates, FOLLOWS), OBJECTS(builds, build_trial, FOLLOWS, TYPED), KEY(build_code, FOLLOWS),
    KEY(saved_index, FOLLOWS), OPTIONAL(projection, projection_info, IF_SET),
    OBJECTS(trials, tune_trial, ALWAYS), KEY(apply, ALWAYS), KEY(rerank_candidates, FOLLOWS | INTEGER),
    OPTIONAL(ceiling, tune_ceiling, IF_SET), KEY(more_queries, FOLLOWS | INTEGER), KEY(cause, IF_SET),
    KEY(verdict, ALWAYS))

static TABLE(compress_info,
    KEY(target, NEEDED(SHARE)), KEY(k, NEEDED(COUNT)), KEY(max_rerank, NEEDED(COUNT)),
    OPTIONAL(reranked_choice, measurement, ALWAYS))

static TABLE(churn_info,
    KEY(runbook, ALWAYS), KEY(name, ALWAYS), KEY(replace, IF_SET), KEY(rounds, FOLLOWS), KEY(order, FOLLOWS),
    KEY(seed, ALWAYS), KEY(steps, ALWAYS), KEY(max_pts, ALWAYS), KEY(rows_added, ALWAYS),
    KEY(rows_removed, ALWAYS), KEY(update_seconds, ALWAYS), KEY(mean_recall, NEEDED(SHARE)),
    KEY(rebuild_step, ALWAYS, INTEGER), KEY(resumed_points, ALWAYS))

static TABLE(results_info,
    KEY(path, NEEDED(TYPED)), KEY(longest_list, ALWAYS), KEY(entries, ALWAYS), KEY(queries_by_id, ALWAYS))
static TABLE(wrong_query,
    KEY(row, ALWAYS), KEY(id, ALWAYS), KEY(problem, NEEDED(TYPED)), KEY(rank, ALWAYS),
    KEY(listed_row, ALWAYS, INTEGER), KEY(listed_distance, ALWAYS), KEY(exact_row, ALWAYS),
    KEY(exact_distance, ALWAYS))
static TABLE(truth_fit,
    KEY(kind, ALWAYS), KEY(metric, ALWAYS), KEY(rows, ALWAYS, INTEGER), KEY(sentence, ALWAYS))
static TABLE(verify_info,
    KEY(path, NEEDED(TYPED)), KEY(entries, ALWAYS), KEY(k, ALWAYS), KEY(tolerance, ALWAYS),
    KEY(identical, ALWAYS), KEY(ties, ALWAYS), KEY(near_ties, ALWAYS), KEY(wrong, NEEDED(AMOUNT)),
    OPTIONAL(fits, truth_fit, ALWAYS), OBJECTS(wrong_queries, wrong_query, ALWAYS, 0, TYPED))

TABLE(load_info, SPECIAL("load", load, AS_LOAD, ALWAYS), KEY(threads, ALWAYS), KEY(rate, ALWAYS))
static TABLE(protocol_info,
    KEY(budget, IF_SET), KEY(runs, FOLLOWS), KEY(warm_ups, FOLLOWS), KEY(threads, FOLLOWS),
    KEY(seed, FOLLOWS), OBJECTS(loads, load_info, FOLLOWS), KEY(build_sweep, FOLLOWS),
    KEY(timeout_seconds, FOLLOWS), KEY(memory_limit_bytes, FOLLOWS | INTEGER),
    KEY(resumed_points, FOLLOWS), VALUES(departures, ALWAYS, 0, TYPED), KEY(several_machines, IF_SET),
    KEY(seeds, IF_SET))
static TABLE(named_values, KEY(name, ALWAYS), VALUES(values, ALWAYS))
TABLE(named_grid, MAP(build, named_values, ALWAYS), MAP(search, named_values, ALWAYS))
static TABLE(engine_info,
    KEY(name, NEEDED(TYPED)), KEY(written_by, ALWAYS), KEY(library, ALWAYS), KEY(version, ALWAYS),
    KEY(searcher, ALWAYS), KEY(batches, ALWAYS), KEY(configurations, ALWAYS), KEY(full_sweep, IF_SET),
    KEY(empty_call_us, ALWAYS, 0, AMOUNT), OPTIONAL(join_sample, join_counts, ALWAYS),
    OPTIONAL(named, named_grid, IF_SET), KEY(command, IF_SET), KEY(sha256, IF_SET), KEY(versions, IF_SET))
static TABLE(sweep_range, KEY(from, ALWAYS), KEY(to, ALWAYS), KEY(rungs, ALWAYS))
TABLE(planned_sweep,
    KEY(engine, NEEDED(TYPED)), KEY(build, ALWAYS), KEY(k, NEEDED(COUNT)),
    VALUES(search, IF_SET, 0, TYPED), OBJECTS(ladders, sweep_range, IF_SET, 0, TYPED),
    KEY(choose, IF_SET))

static TABLE(compared_point,
    KEY(engine, ALWAYS), KEY(k, ALWAYS), SPECIAL("load", load, AS_LOAD, ALWAYS),
    KEY(threads, ALWAYS, OR_NULL), KEY(rate, ALWAYS), KEY(batched, ALWAYS), KEY(point, IF_SET, INTEGER),
    KEY(build, FOLLOWS), KEY(search, FOLLOWS), KEY(recall, FOLLOWS), KEY(only_in, IF_SET),
    KEY(failure, FOLLOWS), KEY(missing, FOLLOWS))
static TABLE(worse_query, KEY(row, ALWAYS), KEY(id, ALWAYS), KEY(old, ALWAYS), KEY(new, ALWAYS))
static TABLE(ndcg_pair,
    KEY(old, ALWAYS), KEY(new, ALWAYS), KEY(exact, ALWAYS), KEY(change, ALWAYS), KEY(change_interval, ALWAYS),
    KEY(p_value, ALWAYS), KEY(verdict, ALWAYS))
static TABLE(recall_pair,
    KEY(tolerance, ALWAYS), OBJECT(old, compared_point, ALWAYS), OBJECT(new, compared_point, ALWAYS),
    KEY(change, ALWAYS), KEY(change_interval, ALWAYS), KEY(p_value, ALWAYS), KEY(verdict, ALWAYS),
    KEY(queries_worse, ALWAYS), KEY(queries_better, ALWAYS), OBJECTS(worse_queries, worse_query, ALWAYS),
    OPTIONAL(ndcg, ndcg_pair, IF_SET))
static TABLE(speed_level,
    KEY(recall, ALWAYS), KEY(old_qps, ALWAYS), KEY(new_qps, ALWAYS), KEY(noisy, ALWAYS))
static TABLE(speed_pair,
    OBJECT(old, compared_point, ALWAYS), OBJECT(new, compared_point, ALWAYS), KEY(change, ALWAYS),
    POINTER(change_range, ALWAYS), KEY(verdict, ALWAYS), KEY(not_judged, ALWAYS),
    OBJECTS(levels, speed_level, ALWAYS))

static TABLE(norm_range, KEY(min, ALWAYS), KEY(mean, ALWAYS), KEY(max, ALWAYS))
static TABLE(vectors_info,
    KEY(path, ALWAYS), KEY(column, ALWAYS), KEY(id_column, ALWAYS), KEY(rows, ALWAYS), KEY(dim, ALWAYS),
    KEY(type, ALWAYS), KEY(ids, ALWAYS), KEY(metric, ALWAYS), OPTIONAL(norms, norm_range, ALWAYS),
    KEY(zero_rows, ALWAYS), KEY(duplicate_rows, ALWAYS), KEY(non_finite_rows, ALWAYS),
    KEY(first_non_finite_row, ALWAYS, INTEGER))
TABLE(split_info,
    KEY(rule, ALWAYS), KEY(source, ALWAYS), KEY(corpus, ALWAYS), KEY(corpus_rows, ALWAYS),
    KEY(queries, ALWAYS), KEY(query_rows, ALWAYS), KEY(copies_left_out, ALWAYS))
static TABLE(set_info,
    KEY(name, NEEDED(TYPED)), KEY(content, ALWAYS), KEY(rows, ALWAYS, OR_NULL), KEY(dim, ALWAYS),
    KEY(type, ALWAYS), KEY(metric, ALWAYS, 0, TYPED, OF_DATA_LIST), KEY(queries, ALWAYS, OR_NULL),
    KEY(bytes, ALWAYS, OR_NULL), KEY(origin, ALWAYS, 0, TYPED, OF_DATA_LIST), KEY(address, ALWAYS),
    KEY(md5, ALWAYS), KEY(here, OF_DATA_LIST), KEY(first_rows_here, OF_DATA_LIST, OR_NULL))
static TABLE(set_files, KEY(corpus, ALWAYS), KEY(queries, ALWAYS), KEY(truth, ALWAYS))

TABLE(annvil_record,
    KEY(schema, ALWAYS), KEY(annvil_version, ALWAYS), KEY(command, ALWAYS), KEY(command_line, ALWAYS),
    KEY(annvil_commit, IF_SET), KEY(compiler, IF_SET),
    KEY(created, ALWAYS), OBJECT(machine, machine_info, ALWAYS, 0, TYPED, MEASURED),
    KEY(named_settings, IF_SET), OBJECTS(inputs, input_info, MEASURED, 0, TYPED),
    OPTIONAL(index, index_info, IF_SET, 0, TYPED, OF_INDEX),
    OPTIONAL(results, results_info, IF_SET, 0, TYPED, OF_SCORE),
    OBJECT(old, record_origin, OF_COMPARE), OBJECT(new, record_origin, OF_COMPARE),
    OBJECT(data, data_info, MEASURED | OF_COMPARE, 0, TYPED, MEASURED),
    OPTIONAL(protocol, protocol_info, IF_SET, 0, TYPED, OF_BENCH),
    MAP(plan, named_values, IF_SET),
    OBJECTS(engines, engine_info, OF_BENCH, 0, TYPED, OF_BENCH),
    VALUES(query_ids, SCORED, OR_NULL, TYPED),
    OBJECTS(points, measurement, SCORED, 0, TYPED, OF_INDEX | OF_SCORE | OF_COMPRESS),
    OBJECTS(failures, bench_failure, OF_BENCH, 0, TYPED), KEY(dry_run, IF_SET),
    OBJECTS(planned, planned_sweep, FOLLOWS, TYPED), OBJECTS(merged, record_origin, IF_SET),
    OBJECTS(selectivity, measurement, IF_SET, 0, TYPED),
    OPTIONAL(explain, explain_info, IF_SET, 0, TYPED, OF_EXPLAIN),
    OPTIONAL(tune, tune_info, IF_SET, 0, TYPED, OF_TUNE), OPTIONAL(choice, measurement, OF_TUNE | OF_COMPRESS),
    OPTIONAL(compress, compress_info, IF_SET, 0, TYPED, OF_COMPRESS),
    OPTIONAL(churn, churn_info, IF_SET, 0, TYPED, OF_CHURN), OBJECTS(runs, check_run, IF_SET, 0, TYPED, OF_HISTORY),
    OPTIONAL(gate, gate_info, IF_SET, 0, TYPED, LOCKED | OF_VERIFY | OF_TUNE | OF_COMPARE),
    OPTIONAL(verify, verify_info, IF_SET, 0, TYPED, OF_VERIFY),
    OPTIONAL(reference, reference_info, IF_SET), OPTIONAL(incomplete, incomplete_info, IF_SET),
    OBJECTS(pairs, recall_pair, OF_COMPARE, 0, TYPED, OF_COMPARE),
    OBJECTS(speeds, speed_pair, OF_COMPARE), OBJECTS(unpaired, compared_point, OF_COMPARE),
    OPTIONAL(vectors, vectors_info, IF_SET), OPTIONAL(queries, vectors_info, IF_SET),
    OPTIONAL(split, split_info, IF_SET), OBJECTS(sets, set_info, IF_SET, 0, TYPED),
    OPTIONAL(set, set_info, IF_SET, 0, TYPED), KEY(first_rows, OF_DATA_FETCH, OR_NULL),
    OPTIONAL(files, set_files, IF_SET), VALUES(warnings, ALWAYS, 0, TYPED))
    // clang-format on
