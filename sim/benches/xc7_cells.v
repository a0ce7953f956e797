// Two 7-series cells, written so that Verilator takes half the time that it does on Yosys's models.
// A test proves them equal to those.
module LUT6_2 #(parameter [63:0] INIT = 0) (output O6, O5, input I0, I1, I2, I3, I4, I5);
  assign O6 = INIT[{I5, I4, I3, I2, I1, I0}], O5 = INIT[{1'b0, I4, I3, I2, I1, I0}];
endmodule
module CARRY4 (output [3:0] CO, O, input CI, CYINIT, input [3:0] DI, S);
  wire c = CI | CYINIT, c0 = S[0] ? c : DI[0], c1 = S[1] ? c0 : DI[1], c2 = S[2] ? c1 : DI[2];
  assign CO = {S[3] ? c2 : DI[3], c2, c1, c0}, O = S ^ {c2, c1, c0, c};
endmodule
