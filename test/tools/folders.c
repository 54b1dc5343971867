/* Folders as operands. */
#include "command.h"

#include <math.h>

/* Steps 9, 10 and 100, whose tensor `step` holds their number. */
static void make_run(void)
{
    h5ckpt_manager *manager;
    int64_t step;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "step", &step);
    OK(h5ckpt_manager_open("run", NULL, &manager, ERR));
    OK(h5ckpt_manager_save(manager, graph, step = 9, NULL, ERR));
    OK(h5ckpt_manager_save(manager, graph, step = 10, &(double){NAN}, ERR));
    OK(h5ckpt_manager_save(manager, graph, step = 100, &(double){0.25}, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    write_file("run/notes.txt", "", 0);
}

TEST(ls_lists_steps)
{
    make_run();
    command(0, "ls run >table");
    ck_assert_str_eq(run("awk '{ print $1, $2, $(NF - 1), $NF }' table", NULL),
                     "STEP METRIC SIZE FILE\n9 - KiB run/ckpt-9.h5\n10 nan KiB run/ckpt-10.h5\n"
                     "100 0.25 KiB run/ckpt-100.h5\n");
    check_json(0, "run",
               "import os\n"
               "assert [(s['step'], s['metric']) for s in listing['steps']] == [(9, None), (10, 'nan'), "
               "(100, 0.25)]\n"
               "assert all(s['size'] == os.path.getsize(s['path']) and s['state'] == 'ok' for s in "
               "listing['steps'])");
}
END_TEST

TEST(ls_marks_damaged_steps)
{
    make_run();
    run("truncate -s 2000 run/ckpt-10.h5 && : >run/ckpt-9.h5", NULL);
    CONTAINS(command(1, "ls run").out, "run/ckpt-10.h5  (damaged)\n       100");
    check_json(1, "run",
               "assert [s['state'] for s in listing['steps']] == ['damaged', 'damaged', 'ok']\n"
               "assert 'ckpt-10.h5' in listing['steps'][1]['problem']");
}
END_TEST

TEST(ls_marks_a_step_on_which_a_resume_would_fail)
{
    make_run();
    run("cp run/ckpt-10.h5 run/ckpt-11.h5", NULL);
    command(0, "convert run/ckpt-10.h5 plain.h5 --to hdf5");
    run("mv plain.h5 run/ckpt-12.h5", NULL);
    CONTAINS(command(2, "ls run").out, "run/ckpt-11.h5  (misnamed)\n");
    check_json(2, "run",
               "assert [s['state'] == 'ok' for s in listing['steps']] == [True, True, False, False, True]\n"
               "assert 'holds step 10' in listing['steps'][2]['problem']");
}
END_TEST

TEST(folder_means_its_latest_step)
{
    make_run();
    PRINTS(0, "cat run/ step", "100\n");
    PRINTS(0, "diff run run/ckpt-100.h5", "");
    CONTAINS(command(0, "ls run step").out, ", step 100, metric 0.25, ");
    check_json(0, "run/ckpt-10.h5", "assert (listing['step'], listing['metric']) == (10, 'nan')");
    run("truncate -s 2000 run/ckpt-100.h5", NULL);
    COMPLAINS(1, "cat run step", "ckpt-100.h5");
}
END_TEST

TEST_EACH(a_step_is_picked_by_number_or_metric, 2)
{
    h5ckpt_manager *manager;
    int64_t step;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "step", &step);
    h5ckpt_manager_options options = {sizeof options, _i ? H5CKPT_MANAGER_HIGHER_IS_BETTER : 0};
    OK(h5ckpt_manager_open("run", &options, &manager, ERR));
    for (step = 1; step <= 3; step++)
        OK(h5ckpt_manager_save(manager, graph, step, (double[]){0, 1, 9, 5} + step, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    PRINTS(0, "cat run step --step best", _i ? "2\n" : "1\n");
    PRINTS(0, "cat run step --step lowest", "1\n");
    PRINTS(0, "cat run step --step highest", "2\n");
    PRINTS(0, "cat run step --step latest", "3\n");
    CONTAINS(command(0, "ls run --step 2").out, "run/ckpt-2.h5: h5ckpt");
    CONTAINS(command(1, "diff run run --step 1 --step 3").out, "1 vs 3\n");
    PRINTS(0, "diff run/ckpt-2.h5 run --step 2", "");
    COMPLAINS(2, "verify run --step 4", "no step 4 among the 3 from 1 to 3");
    COMPLAINS(2, "stats run --step first", "not 'first'");
    COMPLAINS(2, "ls run/ckpt-1.h5 --step 1", "--step is for a manager's folder");
}
END_TEST

TEST(other_folders_are_opened)
{
    CONTAINS(command(0, format("ls '%s'", data_path("safetensors/sharded"))).out, ": safetensors, ");
    run("mkdir nothing", NULL);
    COMPLAINS(2, "ls nothing", "nothing");
}
END_TEST

TEST(convert_shares_with_a_base_and_ls_shows_what_is_shared)
{
    static float frozen[30000];
    int64_t step = 1;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "frozen", frozen, COUNT(frozen));
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "step", &step);
    h5ckpt_manager *manager;
    h5ckpt_manager_options options = {sizeof options, .save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL)};
    OK(h5ckpt_manager_open("run", &options, &manager, ERR));
    OK(h5ckpt_manager_save(manager, graph, step, NULL, ERR));
    CONTAINS(command(0, "ls run").out, "KiB own, 0 B shared)");
    while (step < 4)
        OK(h5ckpt_manager_save(manager, graph, ++step, NULL, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    check_json(0, "run",
               "assert all(s['own'] < 20000 and s['shared'] > 120000 and s['own'] + s['shared'] == s['size'] "
               "for s in listing['steps'])");
    step = 5;
    save(graph, "whole.h5");
    ck_assert_str_eq(command(0, "convert whole.h5 new.h5 --base run").err, "");
    PRINTS(0, "diff whole.h5 new.h5", "");
    CONTAINS(command(0, "ls new.h5").out, ".part  (shared)\n");
    check_json(0, "new.h5", "assert [p['shared'] for p in listing['parts']] == [True, False]");
    COMPLAINS(0, "convert new.h5 other.h5 --base whole.h5", "other.h5 shares nothing with whole.h5");
    COMPLAINS(2, "convert new.h5 - --base run", "several files");
}
END_TEST

TEST(ls_does_not_take_an_edit_for_damage)
{
    make_run();
    run(TEST_PYTHON " -c \"import h5py; h5py.File('run/ckpt-9.h5', 'r+').attrs['by'] = 'me'\"", NULL);
    run("h5repack run/ckpt-10.h5 repacked && mv repacked run/ckpt-10.h5", NULL);
    CONTAINS(command(0, "ls run").out, "run/ckpt-9.h5  (edited)\n");
    run(TEST_PYTHON " -c \"import h5py; del h5py.File('run/ckpt-100.h5', 'r+')['.CHECKPOINT']\"", NULL);
    check_json(1, "run",
               "assert [(s['state'], s.get('edited')) for s in listing['steps']] == "
               "[('ok', True), ('ok', True), ('damaged', None)]");
}
END_TEST

static const char *const merges[] = {"run new.h5", "new.h5 run new.h5", "run/ckpt-9.h5 run new.h5",
                                     "--average --last 3 run", "run/ckpt-9.h5 new.h5"};

TEST_EACH(a_step_that_merge_writes_over_stays_that_step, COUNT(merges))
{
    make_run();
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "step", &(int64_t){100});
    save(graph, "new.h5");
    run("cp run/ckpt-100.h5 copy.h5", NULL);
    command(0, format("merge %s copy.h5", merges[_i]));
    check_json(0, "copy.h5", "assert 'step' not in listing and 'metric' not in listing");
    command(0, format("merge %s run/ckpt-100.h5", merges[_i]));
    PRINTS(0, "diff copy.h5 run", "");
    check_json(0, "run/ckpt-100.h5", "assert (listing['step'], listing['metric']) == (100, 0.25)");
    PRINTS(0, "cat run step", "100\n");
}
END_TEST
