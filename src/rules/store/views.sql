CREATE VIEW rule_list AS
SELECT printf('%012x', id) AS id, kind, r.rule, occurrences, cost_before - cost_after AS saving, r.insts_before, r.insts_after,
       trim(ops) AS ops, trim(widths) AS widths, trim(facts) AS facts, features, p.llvm, held_back, origin, solver,
       p.target, p.verdict, p.saving AS machine_saving
FROM rules r LEFT JOIN prices p ON p.target = (SELECT name FROM main_target) AND p.rule = r.id;

CREATE VIEW missed_by_llvm AS
SELECT id, rule, occurrences, saving, target, machine_saving FROM rule_list WHERE llvm = 'missed'
ORDER BY machine_saving * occurrences DESC, occurrences DESC, id;
