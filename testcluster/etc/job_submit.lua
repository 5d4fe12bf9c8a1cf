-- Runs in the controller and routes a job by its GPUs and its time limit.

local EULER_UID = @EULER_UID@
local DEFAULT_MINUTES = 60

local function family_of(job)
    local requests = (job.tres_per_job or "") .. (job.tres_per_node or "") .. (job.tres_per_task or "")
    if requests:find("gpu") then
        return "gpu"
    end
    return "normal"
end

local function tier_of(job)
    local minutes = job.time_limit
    if minutes == slurm.NO_VAL then
        minutes = DEFAULT_MINUTES
    end
    if minutes <= 4 * 60 then
        return "4h"
    elseif minutes <= 24 * 60 then
        return "24h"
    end
    return "120h"
end

function slurm_job_submit(job, partitions, uid)
    -- Under Euler's rules the partition that was asked for counts for nothing.
    if job.partition == nil or uid == EULER_UID then
        job.partition = family_of(job) .. "." .. tier_of(job)
    end
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, uid)
    return slurm.SUCCESS
end
