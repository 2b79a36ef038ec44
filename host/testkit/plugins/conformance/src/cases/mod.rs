//! The code of the cases, by topic.

mod children;
mod continuations;
mod denials;
mod endings;
mod phases;
mod rows;
mod semaphores;
mod settings;
mod state;
mod timers;

use airlock_sdk::{Result, Value};

use crate::Run;

pub struct Case {
    /// The path of its function, by which `cases.yaml` knows it.
    pub name: &'static str,
    pub run: fn(&Run) -> Result<Value>,
}

macro_rules! cases {
    ($($topic:ident::$function:ident,)*) => {
        &[$(Case {
            name: concat!(stringify!($topic), "::", stringify!($function)),
            run: $topic::$function,
        }),*]
    };
}

pub const ALL: &[Case] = cases![
    children::a_child_gets_the_rows_of_its_launch,
    children::a_child_may_start_in_a_following_phase,
    children::a_child_cannot_start_in_any_other_phase,
    children::a_child_loses_the_repositories_that_it_was_not_given,
    children::a_child_cannot_be_given_more_repositories,
    children::children_nest_only_so_deep,
    children::any_error_of_a_child_is_a_failure_for_its_parent,
    children::a_panic_of_a_child_is_a_crash_for_its_parent,
    children::a_dropped_child_cleans_up_before_its_parent_goes_on,
    children::a_child_that_is_dropped_at_once_never_runs,
    children::a_cancelled_child_ends_cancelled_even_if_it_crashes,
    children::the_end_of_a_run_cancels_its_children,
    continuations::a_continuation_stays_in_the_phase,
    continuations::a_continuation_keeps_the_problems_so_far,
    continuations::a_continuation_keeps_the_account_of_rows_left_out,
    continuations::continuations_do_not_count_as_depth,
    continuations::a_parent_gets_the_output_of_its_childs_continuation,
    continuations::an_outstanding_call_prevents_a_continuation,
    denials::a_grant_ends_with_its_phase,
    denials::a_branch_must_fit_the_grant,
    denials::a_repository_must_be_among_the_rows,
    denials::the_grant_of_a_comment_is_spelled_out,
    denials::the_grant_of_a_session_is_spelled_out,
    denials::the_grant_of_a_request_is_spelled_out,
    endings::a_problem_shows_in_the_status,
    endings::a_childs_problems_reach_its_parent,
    endings::an_error_fails_the_run,
    endings::a_run_cannot_cancel_itself,
    endings::a_cancelled_run_makes_calls_only_to_clean_up,
    endings::a_cancelled_run_cannot_continue_as_new,
    endings::a_cancellation_reaches_the_children,
    phases::only_a_listed_phase_may_follow,
    phases::an_outstanding_call_holds_the_phase,
    phases::a_call_that_has_ended_holds_the_phase_until_it_is_dropped,
    phases::an_outstanding_child_holds_the_phase,
    phases::a_timer_does_not_hold_the_phase,
    phases::the_current_phase_may_always_be_entered,
    rows::echo,
    rows::only_the_sdk_checks_the_rows_of_a_launch,
    rows::a_query_is_cut_at_its_own_cap,
    rows::a_query_is_cut_at_the_hosts_cap,
    rows::the_same_cut_is_reported_once,
    rows::a_cut_that_nobody_reads_is_not_reported,
    rows::a_cut_in_a_child_counts_even_if_the_child_is_dropped,
    rows::a_cut_in_a_child_that_fails_is_lost_with_it,
    semaphores::children_with_one_permit_take_turns,
    semaphores::a_caller_waits_while_all_permits_are_held,
    semaphores::each_name_has_its_own_permits,
    semaphores::a_waiter_that_gives_up_leaves_the_queue,
    semaphores::the_end_of_a_run_gives_its_permits_back,
    semaphores::a_malformed_request_is_refused,
    semaphores::a_refused_request_takes_no_place_in_the_queue,
    settings::a_run_sees_the_listed_settings_that_have_a_value,
    settings::a_child_sees_the_same_settings,
    state::a_value_stays_until_it_is_removed,
    state::null_is_a_value,
    state::a_missing_key_may_be_removed,
    state::launched_runs_share_the_state,
    state::a_key_is_one_line_of_limited_length,
    state::a_value_has_a_limited_size,
    state::a_value_has_a_limited_depth,
    state::only_one_claim_on_a_key_is_applied,
    state::a_swap_compares_json_and_not_text,
    state::a_swap_does_not_take_an_absent_key_for_null,
    state::both_values_of_a_swap_have_a_limited_size,
    state::a_listing_has_the_keys_with_its_prefix_after_its_start,
    state::a_page_ends_before_the_limit_on_a_result,
    state::a_prefix_is_one_line,
    timers::the_clock_stands_still_between_waits,
    timers::a_sleep_moves_the_clock,
    timers::the_shorter_timer_wins,
    timers::of_two_ended_calls_the_earlier_wins,
    timers::a_call_that_ends_in_time_gives_its_reply,
    timers::a_call_that_is_late_times_out,
    timers::a_cancelled_timer_ends_cancelled,
    timers::a_call_that_is_cancelled_at_once_ends_cancelled,
    timers::a_call_that_has_ended_keeps_its_answer_when_cancelled,
];
