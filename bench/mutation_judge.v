// Writes a line a round to "behaviour": a hash of the answers, their number, whether one changed
// while stalled and, in rounds with no pauses, when the first and last came. A round is junk, a
// reset, then frames. Their bits depend on the round and the beat, never on timing.
module xnorforge_harness (
  input clk /*verilator public_flat_rw*/,
  input [31:0] run /*verilator public_flat_rw*/,
  input [31:0] rounds /*verilator public_flat_rw*/,
  output busy
);
  reg [31:0] finished /*verilator public_flat_rd*/ = 0;
  reg stuck /*verilator public_flat_rd*/ = 0;
  reg started = 0;
  assign busy = started && !finished;

  reg aresetn = 0, in_valid = 0, in_last = 0, out_ready = 0;
  reg [`IN-1:0] in_data = 0;
  wire in_ready, out_valid, out_last;
  wire [`OUT-1:0] out_data;
  xnorforge_core core (
    .aclk(clk), .aresetn(aresetn), .s_axis_tdata(in_data), .s_axis_tvalid(in_valid),
    .s_axis_tready(in_ready), .s_axis_tlast(in_last), .m_axis_tdata(out_data),
    .m_axis_tvalid(out_valid), .m_axis_tready(out_ready), .m_axis_tlast(out_last)
  );

  function automatic [63:0] mix(input [63:0] x);
    x = (x ^ x >> 30) * 64'hbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 64'h94d049bb133111eb;
    mix = x ^ x >> 31;
  endfunction

  int file = $fopen("behaviour", "w");
  int round = 0, now = -1, frame = 0, beat = 0, answers = 0, idle = 0, first = 0, last = 0, length;
  bit changed = 0, held = 0, source_on = 1, sink_on = 1, paused;
  reg [63:0] digest = 0, dice = 0, draw, word;
  reg [`OUT:0] offered;
  reg [`IN+63:0] bits;

  always @(posedge clk) begin
    started <= run != 0;
    if (busy) begin
      paused = round % 4 != 0;
      dice = mix({round, now});
      idle++;
      if (now > 0) begin
        changed |= held && !(out_valid && offered == {out_last, out_data});
        held = out_valid && !out_ready;
        offered = {out_last, out_data};
        if (held || (frame < `FRAMES && !in_valid)) idle = 0;
        if (out_valid && out_ready) begin
          for (int i = 0; i < `OUT; i += 8) digest = mix(digest + {out_last, out_data[i+:8]} + 1);
          if (answers == 0) first = now;
          answers += out_last;
          last = now;
          idle = 0;
        end
        if (in_valid && in_ready) begin
          frame += in_last;
          beat = in_last ? 0 : beat + 1;
          idle = 0;
        end
      end

      // Each end switches on and off at a pace that the round picks.
      draw = mix(round);
      if (dice[23:0] % (1 + (4 * `PERIOD >> draw[2:0])) == 0) source_on = dice[62];
      if (dice[47:24] % (1 + (8 * `PERIOD + `LATENCY >> draw[5:3])) == 0) sink_on = dice[63];
      draw = mix({round, frame} ^ 64'h5555);
      length = round % 4 == 3 && draw[1:0] == 0 ? 1 + draw[23:8] % (2 * `IN_BEATS + 1) : `IN_BEATS;
      for (int i = 0; i < `IN; i += 64) begin
        word = mix(draw + 4 * (beat * `IN + i));
        bits[i+:64] = draw[3:2] == 0 ? word & mix(word) : draw[3:2] == 1 ? word | mix(word) : word;
      end
      aresetn <= now != -1;
      out_ready <= now < 0 ? dice[50] : sink_on || !paused;
      if (now <= 0 || !in_valid || in_ready) begin
        if (now >= 0 && frame < `FRAMES && (source_on || !paused))
          {in_valid, in_last, in_data} <= {1'b1, beat == length - 1, bits[`IN-1:0]};
        else {in_valid, in_last, in_data} <= {now < -1, dice[51:48] == 0, `IN'({`IN{dice}})};
      end
      now++;

      if (now > 0 && (idle > 3 * (`LATENCY + `PERIOD) || now > 200 * `FRAMES * (`PERIOD + 9))) begin
        $fwrite(file, "%h %0d %0d %0d %0d\n", digest, answers, changed, first * !paused,
                last * !paused);
        round++;
        now = -2 - mix(round) % (`LATENCY + 2 * `PERIOD);
        {digest, frame, beat, answers, idle, first, last, changed, held} = 0;
        if (round == rounds) begin
          $fclose(file);
          finished <= 1;
        end
      end
    end
  end
endmodule
